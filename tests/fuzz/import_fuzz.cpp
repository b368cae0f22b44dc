// Every reader, and then all that is made of what it read: a run that imports must also show.
#include <fstream>

#include "core/import/import.h"
#include "core/model/error.h"
#include "core/pages/sweep_plot.h"
#include "core/report/text.h"
#include "core/system/temporary_folder.h"
#include "core/views/views.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace fusescope;
  static const TemporaryFolder kFolder;
  const std::filesystem::path path = kFolder.path() / "input";
  std::ofstream(path, std::ios::binary).write(data, static_cast<std::streamsize>(size));
  try {
    const Run run = import_files({path});
    for (const std::string& view : view_names()) static_cast<void>(table_text(make_view(run, view)));
    for (const Sweep& sweep : run.sweeps) {
      const SweepCurves curves = curves_of(run, sweep);
      for (const SweepMode& mode : {sweep_modes(curves).front(), sweep_modes(curves).back()})
        static_cast<void>(plot_drawing(sweep_plot(curves, mode)));
    }
  } catch (const InputError&) {
    return 0;
  }
  return 0;
}
