#pragma once

#include <fusescope/benchmark.h>

#include <map>
#include <string>
#include <vector>

namespace fusescope {

// One value among the arguments, as it was at one moment.
struct ValueState {
  std::string path;
  c10::IValue value;                 // Held, so that its address is not used again.
  std::vector<std::int64_t> traits;  // A tensor's version and layout

  [[nodiscard]] bool operator==(const ValueState& other) const;
};

// Stand-ins for a call's arguments, with the same values, strides and aliasing.
class FreshArguments {
 public:
  FreshArguments(Args original_args, Kwargs original_kwargs);

  ~FreshArguments();
  FreshArguments(const FreshArguments&) = delete;
  FreshArguments& operator=(const FreshArguments&) = delete;

  void restore();
  // Whether the first stand-ins are no longer as they were made.
  [[nodiscard]] bool changed() const;

  Args args;
  Kwargs kwargs;

 private:
  struct Buffer {
    at::Tensor original;
    at::Tensor stand_in;
  };
  using Copies = std::map<const void*, c10::IValue>;

  [[nodiscard]] std::vector<ValueState> outline() const;
  c10::IValue copy(const c10::IValue& value, Copies& made);
  at::Tensor copy_tensor(const at::Tensor& tensor, Copies& made);
  at::Tensor copy_data(const at::Tensor& tensor);
  void break_cycles();

  Args original_args_;
  Kwargs original_kwargs_;
  std::map<const c10::StorageImpl*, Buffer> buffers_;
  Args hidden_leaves_;  // Where the gradients of stand-ins that are not leaves end up
  std::vector<ValueState> first_outline_;
  Args being_filled_;
  Args self_holders_;  // Lists and dicts that counting references would never free
};

}  // namespace fusescope
