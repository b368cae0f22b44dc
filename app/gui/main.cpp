#include <CLI/CLI.hpp>
#include <QApplication>
#include <QDir>
#include <QScreen>
#include <QTimer>
#include <cstdlib>
#include <iostream>

#include "core/model/error.h"
#include "core/system/standard_output.h"
#include "ui/pages/main_window.h"
#include "ui/widgets/saving.h"
#include "ui/widgets/theme.h"

namespace fusescope::ui {
namespace {

constexpr int kBadInput = 2;
constexpr int kSettleMs = 100;  // Layouts place themselves over a few turns of the event loop.
constexpr QSize kDefaultSize(1440, 900);

struct Arguments {
  std::vector<std::string> files;
  std::string baseline;
  std::string theme;
  std::string page = fusescope::page::kPages.front().name;
  std::string screenshot;
  std::vector<int> size;
  bool sample = false;
  bool force = false;
};

void add_options(CLI::App& app, Arguments& arguments) {
  std::vector<std::string> pages;
  pages.reserve(page::kPages.size());
  for (const page::Page& kind : page::kPages) pages.emplace_back(kind.name);
  pages.emplace_back("record");
  CLI::Option* run = app.add_option("run", arguments.files, "A run, or files to import");
  app.add_option("--baseline", arguments.baseline, "A run or file for the Diff page");
  app.add_option("--theme", arguments.theme, "The colours")
      ->check(CLI::IsMember(std::vector<std::string>(kThemes.begin(), kThemes.end())));
  app.add_flag("--sample", arguments.sample, "Open the sample run")->excludes(run);
  app.add_option("--page", arguments.page, "The page to show")
      ->check(CLI::IsMember(pages))
      ->capture_default_str();
  app.add_option("--screenshot", arguments.screenshot,
                 "Save the window as a PNG file and exit; needs no display");
  app.add_flag("--force", arguments.force, "Let the screenshot replace a file that fusescope did not write");
  app.add_option("--size", arguments.size, "The window's size in pixels, such as 1280x720")
      ->delimiter('x')
      ->expected(2)
      ->allow_extra_args(false)
      ->check(CLI::Range(400, 8000))
      ->option_text("WxH");
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return "fusescope: " + std::string(error.what()) + ". See `fusescope gui --help`.\n";
  });
}

int complain(const QString& message) {
  std::cerr << "fusescope: " << message.toStdString() << '\n';
  return kBadInput;
}

// Qt has no way to ask whether a display can be reached: it warns several times and aborts.
void exit_without_display(QtMsgType type, const QMessageLogContext& /*context*/, const QString& message) {
  static QString first_warning;
  if (first_warning.isEmpty() && type != QtDebugMsg) first_warning = message.simplified();
  if (type != QtFatalMsg) return;
  std::_Exit(complain("Cannot open a window (Qt says: " + first_warning +
                      "). Without a display, use --screenshot FILE.png or `fusescope report`."));
}

void save_and_exit(MainWindow& window, const Arguments& arguments) {
  QTimer::singleShot(kSettleMs, &window, [&] {
    Replacing replacing{arguments.force, {arguments.files.begin(), arguments.files.end()}};
    replacing.inputs.emplace_back(arguments.baseline);
    try {
      png_file(arguments.screenshot).write(png_bytes(window.grab().toImage()), replacing);
      QApplication::exit(0);
    } catch (const InputError& error) {
      QApplication::exit(complain(error.what()));
    }
  });
}

int show_window(const Arguments& arguments) {
  const QString sample =
      QDir::cleanPath(QApplication::applicationDirPath() + "/../resources/samples/llama.fusescope");
  QStringList run(arguments.sample ? 1 : 0, sample);
  for (const std::string& file : arguments.files) run << QString::fromStdString(file);
  const QString screenshot = QString::fromStdString(arguments.screenshot);
  QSettings settings("fusescope", "fusescope");
  MainWindow window(sample, {QApplication::applicationDirPath() + "/fusescope"});
  window.show_page(QString::fromStdString(arguments.page));
  if (arguments.page == "record") {  // Opening a run brings its pages to the front.
    QObject::connect(
        &window.session(), &Session::opened, &window, [&] { window.show_page("record"); },
        Qt::SingleShotConnection);
  }
  window.session().set_baseline(QString::fromStdString(arguments.baseline));
  window.resize(screenshot.isEmpty() ? kDefaultSize.boundedTo(window.screen()->availableSize())
                                     : kDefaultSize);
  if (screenshot.isEmpty()) window.remember(settings);
  if (!arguments.size.empty()) window.resize(arguments.size[0], arguments.size[1]);
  if (!arguments.theme.empty()) apply_theme(QString::fromStdString(arguments.theme));
  if (!screenshot.isEmpty()) {
    if (!screenshot.endsWith(".png", Qt::CaseInsensitive)) {
      return complain("--screenshot takes the name of a file to write, ending in .png, not " + screenshot +
                      ".");
    }
    QObject::connect(&window.session(), &Session::settled, &window, [&] {
      if (window.session().current() != nullptr) save_and_exit(window, arguments);
    });
    QObject::connect(&window.session(), &Session::failed,
                     [](const QString& message) { QApplication::exit(complain(message)); });
    if (run.isEmpty()) save_and_exit(window, arguments);
  }
  if (!run.isEmpty()) window.session().open(run);
  window.show();
  return QApplication::exec();
}

int run(int argc, char** argv) {
  CLI::App app("Opens a run in the desktop app.", "fusescope gui");
  Arguments arguments;
  add_options(app, arguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadInput;
  }
  if (!arguments.screenshot.empty()) {
    qputenv("QT_QPA_PLATFORM", "offscreen");
    qunsetenv("QT_QPA_PLATFORMTHEME");  // GTK's theme wants a display of its own.
    // The offscreen platform remarks on each window feature that it lacks.
    qputenv("QT_LOGGING_RULES", "default.warning=false");
  }
  int qt_argc = 1;
  const QtMessageHandler usual_handler = qInstallMessageHandler(exit_without_display);
  const QApplication application(qt_argc, argv);
  qInstallMessageHandler(usual_handler);
  QApplication::setApplicationName("fusescope");
  QApplication::setDesktopFileName("fusescope");
  return show_window(arguments);
}

}  // namespace
}  // namespace fusescope::ui

int main(int argc, char** argv) {
  fusescope::StandardOutput output;
  try {
    const int status = fusescope::ui::run(argc, argv);
    output.check();
    return status;
  } catch (const fusescope::InputError& error) {
    return fusescope::ui::complain(error.what());
  }
}
