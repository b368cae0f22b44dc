#include "ui/widgets/saving.h"

#include <QBuffer>
#include <QFileDialog>
#include <QImageWriter>

#include "core/model/strings.h"
#include "core/pages/file_stem.h"
#include "ui/models/session.h"
#include "ui/models/text.h"

namespace fusescope::ui {

void save_as(QWidget* asker, const std::string& name, const QString& extension,
             std::function<std::string()> content) {
  QWidget* window = asker->window();  // A reload may replace the asker while the dialog is open.
  const QString kind = extension.toUpper();
  const QString path = QFileDialog::getSaveFileName(
      window, "Export " + kind, to_qt(file_stem(name)) + "." + extension, kind + " (*." + extension + ")");
  if (!path.isEmpty()) window->findChild<Session*>()->export_file(path, std::move(content));
}

std::string png_bytes(const QImage& image) {
  QBuffer buffer;
  QImageWriter writer(&buffer, "png");
  writer.setText("Software", "fusescope");
  writer.write(image);
  return buffer.data().toStdString();
}

OutputFile png_file(const std::filesystem::path& path) {
  using namespace std::string_view_literals;
  return {path, [](std::string_view start) { return contains(start, "tEXtSoftware\0fusescope"sv); }};
}

}  // namespace fusescope::ui
