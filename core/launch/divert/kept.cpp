#include "core/launch/divert/kept.h"

#include <atomic>

#include "core/launch/divert/resolve.h"
#include "core/launch/divert/scratch.h"

namespace fusescope::divert {
namespace {

struct Cache {
  std::string_view variable;
  std::string_view below;  // A last * stands for any ending.
};

// A variable that may name a folder of the user's, such as TORCH_HOME, counts only with the cache's part of
// it.
constexpr std::array<Cache, 28> kCaches{{{"TORCHINDUCTOR_CACHE_DIR", ""},
                                         {"TRITON_CACHE_DIR", ""},
                                         {"TRITON_HOME", "/.triton"},
                                         {"TORCH_EXTENSIONS_DIR", ""},
                                         {"PYTORCH_KERNEL_CACHE_PATH", ""},
                                         {"CUDA_CACHE_PATH", ""},
                                         {"CUPY_CACHE_DIR", ""},
                                         {"NUMBA_CACHE_DIR", ""},
                                         {"PYTHONPYCACHEPREFIX", ""},
                                         {"TORCH_HOME", "/hub"},
                                         {"HF_HOME", "/hub"},
                                         {"HF_HOME", "/xet"},
                                         {"HF_HOME", "/datasets"},
                                         {"HF_HOME", "/modules"},
                                         {"HF_HUB_CACHE", ""},
                                         {"HF_XET_CACHE", ""},
                                         {"HF_DATASETS_CACHE", ""},
                                         {"HUGGINGFACE_HUB_CACHE", ""},
                                         {"TRANSFORMERS_CACHE", ""},
                                         {"TIKTOKEN_CACHE_DIR", ""},
                                         {"MODELSCOPE_CACHE", ""},
                                         {"UV_CACHE_DIR", ""},
                                         {"CUDA_MPS_PIPE_DIRECTORY", ""},
                                         {"HOME", "/.triton"},
                                         {"HOME", "/.nv"},
                                         {"HOME", "/.cupy"},
                                         {"TMPDIR", "/torchinductor_*"},
                                         {"TMPDIR", "/nvfuser_kernel_db*"}}};
constexpr std::array<std::string_view, 12> kUserCaches{"/torch/hub",
                                                       "/torch/kernels",
                                                       "/torch_extensions",
                                                       "/huggingface/hub",
                                                       "/huggingface/xet",
                                                       "/huggingface/modules",
                                                       "/modelscope",
                                                       "/clip",
                                                       "/huggingface/datasets",
                                                       "/whisper",
                                                       "/flashinfer",
                                                       "/uv"};
// CUDA's multi-process service talks to its server through the last two.
constexpr std::array<std::string_view, 5> kSystemPlaces{"/proc", "/sys", "/dev", "/dev/shm/cuda.shm.*",
                                                        "/tmp/nvidia-mps"};

// Only ever added to, so that other threads can read it meanwhile.
std::array<char, 1U << 16U> root_text;
std::size_t root_text_size = 0;
std::array<std::string_view, 512> roots;
std::atomic<std::size_t> root_count = 0;

void add_root(std::string_view root) {
  if (root_count < roots.size()) roots[root_count] = root, ++root_count;
}

void add_cache(std::string_view folder, std::string_view below) {
  if (folder.empty()) return;
  const bool is_pattern = below.ends_with('*');
  Place place;
  resolve(AT_FDCWD, Path(folder, is_pattern ? "" : below).c_str(), Follow::kAlways, place);
  if (is_pattern && !place.has_real) return;
  if (is_pattern) place.path.add(below);
  // TRITON_CACHE_DIR=. must not make the whole project a cache.
  const bool holds_project = is_within(shared().start_folder.data(), place.path);
  if (holds_project || is_kept_root(place.path) || root_text_size + place.path.size() > root_text.size())
    return;
  std::ranges::copy(place.path.view(), root_text.data() + root_text_size);
  add_root({root_text.data() + root_text_size, place.path.size()});
  root_text_size += place.path.size();
}

}  // namespace

void keep_caches(char** environment, std::string_view variable) {
  const auto value_of = [&](std::string_view name) -> std::string_view {
    const char* value = variable.empty() || variable == name ? variable_in(environment, name) : nullptr;
    return value != nullptr ? value : "";
  };
  if (variable.empty()) {
    for (const std::string_view root : kSystemPlaces) add_root(root);
    for (const char* root = shared().kept.data(); *root != 0; root += std::strlen(root) + 1) add_root(root);
  }
  for (const auto& [name, below] : kCaches) {
    add_cache(value_of(name), below);
    if (variable.empty() && name == "TMPDIR") add_cache("/tmp", below);
  }
  for (const std::string_view below : kUserCaches) {
    add_cache(value_of("XDG_CACHE_HOME"), below);
    add_cache(value_of("HOME"), Path("/.cache", below));
  }
}

bool is_kept_root(std::string_view path) {
  // Python would otherwise compile the installed packages anew in each trial.
  if (path.ends_with("/__pycache__") && path.find("/lib/python3") != std::string_view::npos) return true;
  return std::any_of(roots.begin(), roots.begin() + root_count, [&](std::string_view root) {
    return root.ends_with('*') ? path.starts_with(first(root, root.size() - 1)) : path == root;
  });
}

}  // namespace fusescope::divert
