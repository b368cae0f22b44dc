// Times sin(x) + cos(x) on the GPU if there is one, and otherwise on the CPU.
#include <ATen/ops/rand.h>
#include <fusescope/benchmark.h>
#include <torch/cuda.h>

#include <iomanip>
#include <iostream>

int main() {
  const at::Tensor input = at::rand({1024, 1024}, torch::cuda::is_available() ? at::kCUDA : at::kCPU);
  const auto sin_plus_cos = [](const fusescope::Args& args) {
    const at::Tensor& x = args[0].toTensor();
    return x.sin().add(x.cos());
  };

  const fusescope::BenchmarkResult result = fusescope::benchmark(sin_plus_cos, {input});

  std::cout << std::fixed << std::setprecision(2) << "device: " << result.device << '\n';
  for (const auto& [share, time_us] : result.quantiles_us()) {
    std::cout << "cold quantile " << share << ": " << time_us << " us\n";
  }
  std::cout << "warm median: " << result.quantile_us(0.5, fusescope::SeriesKind::kWarm) << " us\n"
            << "wall median: " << result.wall_us() << " us\n"
            << "kernels: " << (result.kernels.empty() ? "not traced on this device" : "") << '\n';
  for (const fusescope::BenchmarkKernel& kernel : result.kernels) {
    std::cout << "  " << kernel.count << " x " << kernel.label;
    if (kernel.total_us) std::cout << ": " << *kernel.total_us << " us";
    std::cout << '\n';
  }
  for (const fusescope::BenchmarkProblem& problem : result.problems) {
    std::cerr << problem.severity << ": " << problem.message << '\n';
  }
}
