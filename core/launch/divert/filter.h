#pragma once

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/launch/divert/kernel.h"

// A seccomp filter under which a call that could change a file raises SIGSYS instead. The library's handler
// then makes it in the scratch tree. That reaches calls from inside the C library and from Rust's own
// assembly, and a program that lacks the library dies before its first write.
namespace fusescope::divert {

// In the unused bits of an open's mode: its path has been diverted already.
inline constexpr std::uint32_t kDivertedMode = 0x7fab0000;
inline constexpr std::uint32_t kChangingOpenFlags = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC;

class Filter {
 public:
  // For this thread and all that it starts. Safe after a fork. Returns 0 or -errno.
  static long install() {
    if (kernel(kProbeCall) == -kProbeAnswer) return 0;
    Filter filter;
    const sock_fprog program{filter.size_, filter.code_.data()};
    if (const long error = kernel(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1)) return error;
    // Without that flag, kernels before 5.16 slow the process down with mitigations.
    const long error = kernel(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program);
    return error == 0 ? 0 : kernel(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
  }

 private:
  static constexpr std::uint32_t kProbeCall = 0xf05e;
  static constexpr int kProbeAnswer = EOWNERDEAD;
  static constexpr std::uint32_t kLastKnownCall = 468;
  // openat2, io_uring_setup, fchmodat2, setxattrat and removexattrat. Their callers fall back on older calls.
  static constexpr std::array<std::uint32_t, 5> kAbsentCalls{437, 425, 452, 463, 466};
#ifdef __x86_64__
  static constexpr std::uint32_t kArchitecture = AUDIT_ARCH_X86_64;
#else
  static constexpr std::uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
#endif
  // clang-format off
  static constexpr std::array kChangingCalls{
#ifdef __x86_64__
      SYS_creat, SYS_mkdir, SYS_mknod, SYS_rmdir, SYS_unlink, SYS_rename, SYS_link, SYS_symlink, SYS_chmod,
      SYS_chown, SYS_lchown, SYS_utime, SYS_utimes, SYS_futimesat,
#endif
      SYS_mkdirat, SYS_mknodat, SYS_unlinkat, SYS_renameat, SYS_renameat2, SYS_linkat, SYS_symlinkat, SYS_fchmod,
      SYS_fchmodat, SYS_fchown, SYS_fchownat, SYS_utimensat, SYS_truncate, SYS_ftruncate, SYS_fallocate,
      SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr, SYS_bind};
  // clang-format on

  Filter() {
    load(offsetof(seccomp_data, arch));
    jump(BPF_JEQ, kArchitecture, 1, 0);
    finish(failure(ENOSYS));
    load(offsetof(seccomp_data, nr));
    finish_if(kProbeCall, failure(kProbeAnswer));
    jump(BPF_JGT, kLastKnownCall, 0, 1);
    finish(failure(ENOSYS));
    for (const std::uint32_t call : kAbsentCalls) finish_if(call, failure(ENOSYS));
    finish_if(SYS_open_by_handle_at, failure(EPERM));
    refuse_file_controls();
#ifdef __x86_64__
    check_open(SYS_open, 1);
#endif
    check_open(SYS_openat, 2);
    for (std::size_t index = 0; index < kChangingCalls.size(); ++index)
      jump(BPF_JEQ, kChangingCalls[index], kChangingCalls.size() - index, 0);
    finish(SECCOMP_RET_ALLOW);
    trap_unless_ours();
  }

  static constexpr std::uint32_t failure(int error) { return SECCOMP_RET_ERRNO | error; }
  static constexpr std::uint32_t argument(std::size_t index) {
    return offsetof(seccomp_data, args) + 8 * index;
  }

  void add(std::uint16_t code, std::uint32_t value) { code_[size_++] = BPF_STMT(code, value); }
  void load(std::uint32_t offset) { add(BPF_LD | BPF_W | BPF_ABS, offset); }
  void finish(std::uint32_t action) { add(BPF_RET | BPF_K, action); }
  void jump(std::uint16_t test, std::uint32_t value, std::uint8_t if_true, std::uint8_t if_false) {
    code_[size_++] = {static_cast<std::uint16_t>(BPF_JMP | test), if_true, if_false, value};
  }
  void finish_if(std::uint32_t value, std::uint32_t action) {
    jump(BPF_JEQ, value, 0, 1);
    finish(action);
  }
  // What `rules` adds applies to that call alone, and has to finish.
  template <typename Rules>
  void for_call(std::uint32_t call, const Rules& rules) {
    const std::uint16_t start = size_;
    jump(BPF_JEQ, call, 0, 0);
    rules();
    code_[start].jf = size_ - start - 1;
  }

  // A clone of a partial copy would have holes, and the flags of a file can be set without write access.
  void refuse_file_controls() {
    constexpr std::array<std::uint32_t, 4> kRequests{0x40049409, 0x4020940d, 0x40086602, 0x401c5820};
    for_call(SYS_ioctl, [&] {  // FICLONE, FICLONERANGE, FS_IOC_SETFLAGS and FS_IOC_FSSETXATTR
      load(argument(1));
      for (const std::uint32_t request : kRequests) finish_if(request, failure(EOPNOTSUPP));
      finish(SECCOMP_RET_ALLOW);
    });
  }

  void check_open(std::uint32_t call, std::size_t flags_index) {
    for_call(call, [&] {
      load(argument(flags_index));
      jump(BPF_JSET, kChangingOpenFlags, 1, 0);
      finish(SECCOMP_RET_ALLOW);
      load(argument(flags_index + 1));
      add(BPF_ALU | BPF_AND | BPF_K, 0xffff0000);
      finish_if(kDivertedMode, SECCOMP_RET_ALLOW);
      trap_unless_ours();
    });
  }

  void trap_unless_ours() {
    for (const std::uint32_t half : {0, 4}) {
      load(offsetof(seccomp_data, instruction_pointer) + half);
      add(BPF_MISC | BPF_TAX, 0);
      load(argument(5) + half);
      jump(BPF_JEQ | BPF_X, 0, 1, 0);
      finish(SECCOMP_RET_TRAP);
    }
    finish(SECCOMP_RET_ALLOW);
  }

  std::array<sock_filter, 160> code_{};
  std::uint16_t size_ = 0;
};

}  // namespace fusescope::divert
