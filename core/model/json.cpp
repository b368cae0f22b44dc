#include "core/model/json.h"

namespace fusescope {

std::string json_text(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

void to_json(Json& json, const SharedText& value) { json = value.str(); }
void from_json(const Json& json, SharedText& value) { value = json.get<std::string>(); }
void to_json(Json& json, const Status& value) { json = value.text(); }
void from_json(const Json& json, Status& value) { value = Status::of_text(json.get<std::string>()); }

FUSESCOPE_DEFINE_JSON(Traffic, tensor, access, layout, bytes, low_bytes)
FUSESCOPE_DEFINE_JSON(Clocks, sm_mhz, memory_mhz, throttle_reasons)
FUSESCOPE_DEFINE_JSON(WarpWork, is_whole, instructions, double_instructions, special_instructions,
                      wide_index_products, accesses, access_bytes, sectors, least_sectors, bank_passes,
                      least_bank_passes, stack_bytes)
FUSESCOPE_DEFINE_JSON(Kernel, name, kind, grid, block, registers, shared_bytes, spills, segment, config,
                      measured_bytes, traffic, warp)
FUSESCOPE_DEFINE_JSON(Sample, duration_ns, round, rejected, clocks, kernel_ns, issue_ns, busy_ns)
FUSESCOPE_DEFINE_JSON(Series, kind, stopped_on, calls_per_sample, samples)
FUSESCOPE_DEFINE_JSON(Candidate, kernel, chosen, samples_ns)
FUSESCOPE_DEFINE_JSON(Measurement, region, provider, status, checked, program, peak_memory_bytes, settled,
                      core_wait_share, gpu_wait_share, kernels, series, candidates, counters_refused, error)
FUSESCOPE_DEFINE_JSON(SourceLine, file, line, text)
FUSESCOPE_DEFINE_JSON(ModelCalls, name, calls)
FUSESCOPE_DEFINE_JSON(Region, id, family, origin, direction, device, incumbent, calls, ops, source, traffic,
                      definition, ranks, module, module_class, models, measured_as, calls_at_size)
FUSESCOPE_DEFINE_JSON(Multiprocessors, count, threads, blocks, registers, shared_bytes, reserved_shared_bytes)
FUSESCOPE_DEFINE_JSON(Device, id, name, cache_bytes, peak_gb_per_s, peak_basis, floor_ns, multiprocessors)
FUSESCOPE_DEFINE_JSON(CopyBaseline, device, bytes, samples_ns)
FUSESCOPE_DEFINE_JSON(Problem, severity, kind, count, message, error)
FUSESCOPE_DEFINE_JSON(Fact, section, name, value)
FUSESCOPE_DEFINE_JSON(WrittenPath, path, action, bytes)
FUSESCOPE_DEFINE_JSON(SweepPoint, series, cache, x, status, bytes, samples_ns, kernels, schedulers, note,
                      value, low, high)
FUSESCOPE_DEFINE_OWNER_JSON(Sweep, name, x_name, device, region, unit, points)
FUSESCOPE_DEFINE_JSON(Segment, id, scheduler, ops, covers, source, expressions, code, language, ptx, sass)
FUSESCOPE_DEFINE_JSON(Edge, from_segment, to_segment, tensor, layout, bytes)
FUSESCOPE_DEFINE_OWNER_JSON(SegmentGraph, name, region, provider, segments, edges)
FUSESCOPE_DEFINE_JSON(HostScope, name, parent, parallel, count, total_ns)
FUSESCOPE_DEFINE_OWNER_JSON(HostProfile, name, region, provider, mode, status, note, samples_ns, scopes)
FUSESCOPE_DEFINE_JSON(KernelTotal, kernel, op, region, count, total_ns, median_ns, gb_per_s, peak_percent,
                      note, deciles_ns)
FUSESCOPE_DEFINE_OWNER_JSON(KernelProfile, name, context, provider, device, rank, status, steps_ns, idle_ns,
                            kernels, core_wait_share, gpu_wait_share)
FUSESCOPE_DEFINE_JSON(Trial, kind, subject, description, calls, candidate, status, samples_ns, family)
FUSESCOPE_DEFINE_JSON(ScriptTrial, number, role, switches, status, steps_ns, compile_s, cached_graphs,
                      peak_bytes, wall_s)
FUSESCOPE_DEFINE_JSON(SwitchOutcome, name, outcome, reason, gain_ns, predicted_ns, code, lines)
FUSESCOPE_DEFINE_JSON(Run, facts, devices, regions, measurements, copies, problems, sweeps, graphs,
                      host_profiles, kernel_profiles, trials, real_steps, script_trials, switches, written,
                      memories)

}  // namespace fusescope
