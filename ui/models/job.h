#pragma once

#include <QDateTime>
#include <QProcess>
#include <QTimer>

namespace fusescope::ui {

// One run of the `fusescope` command. As a process of its own, it cannot take the app down.
class Job : public QObject {
  Q_OBJECT

 public:
  // `command` is the program and its first arguments.
  Job(QStringList command, QObject* parent);
  ~Job() override;

  // `run` is the file that the command writes, if any. It runs in `folder`.
  void start(const QStringList& arguments, const QString& folder = {}, const QString& run = {});
  // The command keeps what it has done.
  void stop() { process_.terminate(); }
  [[nodiscard]] bool is_running() const { return process_.state() != QProcess::NotRunning; }

 signals:
  void started(const QString& title);
  void printed(const QString& line);
  void progressed(double share, const QString& text);
  void run_changed(const QString& path);
  // `failure` is empty after a success.
  void finished(const QString& failure);

 private:
  void read_lines(bool is_last);
  void look_at_run();
  void finish(const QString& failure);
  [[nodiscard]] QDateTime run_changed_at() const;

  QStringList command_;
  QProcess process_;
  QTimer watch_;
  QString run_;
  QDateTime seen_change_;
  QString last_message_;
};

}  // namespace fusescope::ui
