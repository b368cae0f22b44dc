#include "ui/pages/record_form.h"

#include <QCheckBox>
#include <QComboBox>
#include <QDir>
#include <QFileDialog>
#include <QFormLayout>
#include <QLineEdit>
#include <QPushButton>
#include <QTabWidget>

#include "ui/widgets/parts.h"

namespace fusescope::ui {
namespace {

class RecordForm : public QWidget {
 public:
  RecordForm(Job& job, const std::function<void()>& go_back) : job_(job) {
    setObjectName("record form");
    tabs_->setObjectName("record tabs");
    add_script_tab();
    add_copy_tab();
    add_region_tab();
    QPushButton* start = make_button("record start", "Start");
    QPushButton* back = make_button("record back", "Back");
    QWidget* column = make_column({{make_heading("record heading", "Record")},
                                   {tabs_},
                                   {make_row({{new QWidget, 1}, {back}, {start}})},
                                   {new QWidget, 1}});
    column->setMaximumWidth(820);
    fill(this, make_row({{new QWidget, 1}, {column, 20}, {new QWidget, 1}}));
    connect(back, &QPushButton::clicked, this, go_back);
    connect(start, &QPushButton::clicked, this, [this] { starters_.at(tabs_->currentIndex())(); });
    connect(&job, &Job::started, start, [start] { start->setEnabled(false); });
    connect(&job, &Job::finished, start, [start] { start->setEnabled(true); });
  }

 private:
  QFormLayout* add_tab(const QString& title) {
    auto* tab = new QWidget;
    tabs_->addTab(tab, title);
    return new QFormLayout(tab);
  }

  static QLabel* make_title(const QString& title) {
    QLabel* label = make_label({}, title);
    label->setWordWrap(false);
    return label;
  }

  static QLineEdit* make_field(const QString& name, const QString& hint) {
    auto* field = new QLineEdit;
    field->setObjectName("record " + name);
    field->setAccessibleName(name);
    field->setPlaceholderText(hint);
    return field;
  }

  static QLineEdit* add_field(QFormLayout* form, const QString& title, const QString& name,
                              const QString& hint) {
    QLineEdit* field = make_field(name, hint);
    form->addRow(make_title(title), field);
    return field;
  }

  QLineEdit* add_path(QFormLayout* form, const QString& title, const QString& name, const QString& hint) {
    QLineEdit* field = make_field(name, hint);
    QPushButton* browse = make_button("browse " + name, "Browse...");
    connect(browse, &QPushButton::clicked, this, [=, this] {
      const QString path = QFileDialog::getOpenFileName(this, title, field->text(), {}, nullptr,
                                                        QFileDialog::DontResolveSymlinks);
      if (!path.isEmpty()) field->setText(path);
    });
    form->addRow(make_title(title), make_row({{field, 1}, {browse}}));
    return field;
  }

  static QCheckBox* add_flag(QFormLayout* form, const QString& flag, const QString& title) {
    auto* box = new QCheckBox(title);
    box->setObjectName(flag);
    form->addRow(nullptr, box);
    return box;
  }

  static QString typed(const QLineEdit* field) {
    return field->text().isEmpty() ? field->placeholderText() : field->text();
  }

  void add_script_tab() {
    QFormLayout* form = add_tab("A script");
    auto* python =
        add_path(form, "Interpreter", "python", qEnvironmentVariable("FUSESCOPE_PYTHON", "python3"));
    auto* script = add_path(form, "Script", "script", "It runs unchanged, in its own folder");
    auto* arguments = add_field(form, "Arguments", "arguments", "Put double quotes around one with spaces");
    auto* output = add_field(form, "Run file", "output", "SCRIPT.fusescope, beside the script");
    const std::array flags{
        add_flag(form, "--no-whole-step", "Do not time the whole step"),
        add_flag(form, "--candidates", "Time max-autotune and reduce-overhead, for a plan"),
        add_flag(form, "--counters", "Measure DRAM bytes with hardware counters"),
        add_flag(form, "--configs", "Time every autotuning candidate"),
        add_flag(form, "--force", "Replace an existing run")};
    auto* more = add_field(form, "More options", "options", "Such as --steps 3 --regions fx");
    starters_.emplace_back([=, this] {
      const QFileInfo file(script->text());
      if (!file.isFile()) return complain(script->text());
      const QString run = file.absoluteDir().absoluteFilePath(
          output->text().isEmpty() ? file.completeBaseName() + ".fusescope" : output->text());
      QStringList words{"record", "-o", run};
      for (const QCheckBox* flag : flags) {
        if (flag->isChecked()) words << flag->objectName();
      }
      words << QProcess::splitCommand(more->text()) << "--" << typed(python) << file.absoluteFilePath();
      job_.start(words + QProcess::splitCommand(arguments->text()), file.absolutePath(), run);
    });
  }

  void add_copy_tab() {
    QFormLayout* form = add_tab("A copy sweep");
    auto* dtype = add_field(form, "Element type", "dtype", "float16");
    auto* sizes = add_field(form, "Sizes", "copy sizes", "2^12..2^31");
    auto* output = add_field(form, "Run file", "copy output", QDir::current().filePath("copy.fusescope"));
    starters_.emplace_back([=, this] {
      const QString run = QFileInfo(typed(output)).absoluteFilePath();
      QStringList words{"sweep", "copy", "--dtype", typed(dtype), "--sizes", typed(sizes), "-o", run};
      job_.start(QFileInfo::exists(run) ? words << "--add" : words, {}, run);
    });
  }

  void add_region_tab() {
    QFormLayout* form = add_tab("A region sweep");
    auto* path =
        add_path(form, "Run file", "swept run", "Its source is executed, and the sweep is added to it");
    auto* region = add_field(form, "Region", "region", "Its id, or the start of it");
    auto* dimension = add_field(form, "Dimension", "dimension", "Leave empty to list those that can vary");
    auto* sizes = add_field(form, "Sizes", "region sizes", "128..8192");
    starters_.emplace_back([=, this] {
      QStringList words{"sweep", path->text(), region->text()};
      if (!dimension->text().isEmpty()) words << "--dim" << dimension->text() << "--sizes" << typed(sizes);
      job_.start(words, {}, path->text());
    });
  }

  void complain(const QString& script) {
    emit job_.started({});
    emit job_.finished("There is no script at \"" + script + "\". Choose one with Browse.");
  }

  Job& job_;
  QTabWidget* tabs_ = new QTabWidget;
  std::vector<std::function<void()>> starters_;  // One for each tab
};

}  // namespace

QWidget* make_record_form(Job& job, const std::function<void()>& go_back) {
  return new RecordForm(job, go_back);
}

}  // namespace fusescope::ui
