// The C library's functions that list a folder.

#include <dirent.h>
#include <glob.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "core/launch/divert/calls.h"
#include "core/launch/divert/exports.h"
#include "core/launch/divert/resolve.h"

namespace fusescope::divert {
namespace {

// The entries of an own folder, as they were when it was opened. They stand in for those of its stream.
struct Listing {
  DIR* stream;
  Listing* next;
  char* entries;
  std::size_t size;
  std::size_t position;
};

std::atomic<Listing*> listings = nullptr;

// Listings are used again and never freed, so that no lock is needed, which a fork could leave held.
Listing* listing_of(DIR* stream) {
  Listing* listing = listings;
  while (listing != nullptr && std::atomic_ref(listing->stream) != stream) listing = listing->next;
  return listing;
}

Listing* new_listing(DIR* stream) {
  for (Listing* listing = listings; listing != nullptr; listing = listing->next) {
    DIR* unused = nullptr;
    if (std::atomic_ref(listing->stream).compare_exchange_strong(unused, stream)) return listing;
  }
  auto* listing = static_cast<Listing*>(std::calloc(1, sizeof(Listing)));
  if (listing == nullptr) __builtin_trap();
  listing->stream = stream;
  for (listing->next = listings; !listings.compare_exchange_weak(listing->next, listing);) {
  }
  return listing;
}

void drop_listing(DIR* stream) {
  if (Listing* listing = listing_of(stream)) {
    std::free(std::exchange(listing->entries, nullptr));
    std::atomic_ref(listing->stream) = nullptr;
  }
}

DIR* with_listing(DIR* stream) {
  Place folder;
  if (stream == nullptr || resolve(dirfd(stream), ".", Follow::kAlways, folder) != 0) return stream;
  // A walk through TMPDIR must not find the scratch tree, and with it the whole file system once more.
  const bool is_hidden = folder.path.view() == parent_of(shared().files.data()) ||
                         (folder.is_kept && folder.path.view() == parent_of(shared().memory.data()));
  if (!folder.is_own && !is_hidden) return stream;
  Listing& listing = *new_listing(stream);
  std::size_t capacity = listing.size = listing.position = 0;
  if (is_hidden) return stream;
  for_each_entry(folder, [&](const dirent64& entry) {
    // Callers may copy a whole dirent, even from the last one.
    if (listing.size + 2 * sizeof entry > capacity) {
      void* larger = std::realloc(listing.entries, capacity = 2 * capacity + 4 * sizeof entry);
      if (larger == nullptr) __builtin_trap();
      listing.entries = static_cast<char*>(larger);
    }
    std::memcpy(listing.entries + listing.size, &entry, entry.d_reclen);
    listing.size += entry.d_reclen;
    return true;
  });
  return stream;
}

}  // namespace

extern "C" {

DIR* diverted_fdopendir(int folder) { return with_listing(FUSESCOPE_HIDDEN(fdopendir)(folder)); }
FUSESCOPE_REPLACES(fdopendir, diverted_fdopendir);

DIR* diverted_opendir(const char* path) {
  const long folder = diverted(SYS_openat, AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_NONBLOCK | O_CLOEXEC);
  return folder < 0 ? nullptr : diverted_fdopendir(static_cast<int>(folder));
}
FUSESCOPE_REPLACES(opendir, diverted_opendir);

dirent64* diverted_readdir(DIR* stream) {
  Listing* listing = listing_of(stream);
  if (listing == nullptr) return FUSESCOPE_HIDDEN(readdir64)(stream);
  if (listing->position >= listing->size) return nullptr;
  auto* entry = reinterpret_cast<dirent64*>(listing->entries + listing->position);
  listing->position += entry->d_reclen;
  return entry;
}
FUSESCOPE_REPLACES(readdir, diverted_readdir);
FUSESCOPE_REPLACES(readdir64, diverted_readdir);

int diverted_readdir_r(DIR* stream, dirent64* buffer, dirent64** result) {
  errno = 0;
  const dirent64* entry = diverted_readdir(stream);
  if (entry != nullptr)
    std::memcpy(buffer, entry, offsetof(dirent64, d_name) + std::strlen(entry->d_name) + 1);
  *result = entry != nullptr ? buffer : nullptr;
  return errno;
}
FUSESCOPE_REPLACES(readdir_r, diverted_readdir_r);
FUSESCOPE_REPLACES(readdir64_r, diverted_readdir_r);

void diverted_rewinddir(DIR* stream) {
  drop_listing(stream);
  FUSESCOPE_HIDDEN(rewinddir)(stream);
  with_listing(stream);
}
FUSESCOPE_REPLACES(rewinddir, diverted_rewinddir);

int diverted_closedir(DIR* stream) {
  if (stream != nullptr) drop_listing(stream);
  return FUSESCOPE_HIDDEN(closedir)(stream);
}
FUSESCOPE_REPLACES(closedir, diverted_closedir);

int diverted_scandir(const char* path, dirent64*** result, int (*accepts)(const dirent64*),
                     int (*compare)(const void*, const void*)) {
  DIR* stream = diverted_opendir(path);
  if (stream == nullptr) return -1;
  int count = 0;
  *result = nullptr;
  while (const dirent64* entry = diverted_readdir(stream)) {
    if (accepts != nullptr && accepts(entry) == 0) continue;
    void* longer = std::realloc(static_cast<void*>(*result), (count + 1) * sizeof(dirent64*));
    void* copy = std::malloc(entry->d_reclen);
    if (longer == nullptr || copy == nullptr) __builtin_trap();
    *result = static_cast<dirent64**>(longer);
    (*result)[count++] = static_cast<dirent64*>(std::memcpy(copy, entry, entry->d_reclen));
  }
  diverted_closedir(stream);
  if (compare != nullptr && count > 0)
    std::qsort(static_cast<void*>(*result), count, sizeof(dirent64*), compare);
  return count;
}
FUSESCOPE_REPLACES(scandir, diverted_scandir);
FUSESCOPE_REPLACES(scandir64, diverted_scandir);

int diverted_glob(const char* pattern, int flags, int (*on_error)(const char*, int), glob64_t* found) {
  if ((flags & GLOB_ALTDIRFUNC) == 0) {
    found->gl_opendir = [](const char* path) -> void* { return diverted_opendir(path); };
    found->gl_readdir = [](void* stream) { return diverted_readdir(static_cast<DIR*>(stream)); };
    found->gl_closedir = [](void* stream) { diverted_closedir(static_cast<DIR*>(stream)); };
    found->gl_stat = stat64;
    found->gl_lstat = lstat64;
  }
  return FUSESCOPE_HIDDEN(glob64)(pattern, flags | GLOB_ALTDIRFUNC, on_error, found);
}
FUSESCOPE_REPLACES(glob, diverted_glob);
FUSESCOPE_REPLACES(glob64, diverted_glob);
}

}  // namespace fusescope::divert
