#pragma once

#include <QLabel>
#include <QSettings>
#include <QSplitter>
#include <functional>
#include <initializer_list>

class QComboBox;
class QLineEdit;
class QPushButton;

// Small pieces that pages are laid out with.
namespace fusescope::ui {

// Wraps, can be copied, and never takes its text for markup.
[[nodiscard]] QLabel* make_label(const QString& name, const QString& text = {});
[[nodiscard]] QLabel* make_heading(const QString& name, const QString& text = {}, double scale = 1);

inline constexpr QColor kCaveatColor(0x56, 0xb4, 0xe9);
inline constexpr QColor kWarningColor(0xe6, 0x9f, 0x00);
inline constexpr QColor kFailureColor(0xd5, 0x5e, 0x00);

// A tinted label. It is hidden until show_banner gives it text.
[[nodiscard]] QLabel* make_banner(const QString& name, const QColor& color);
void show_banner(QLabel* banner, const QString& text);

// A list to choose from, which long entries do not widen.
[[nodiscard]] QComboBox* make_choice(const QString& name);
[[nodiscard]] QLineEdit* make_search(const QString& name);
[[nodiscard]] QPushButton* make_button(const QString& name, const QString& title);
// Its keys work while `owner` has the focus.
QAction* add_action(QWidget* owner, const QString& title, const QList<QKeySequence>& keys,
                    const std::function<void()>& act);
// A small button for each action.
[[nodiscard]] QWidget* make_tools(const QList<QAction*>& actions);

// Lets `content` take all of `parent`.
void fill(QWidget* parent, QWidget* content);

struct Pane {
  QWidget* widget = nullptr;
  int share = 0;  // Of the spare room
};

[[nodiscard]] QWidget* make_column(std::initializer_list<Pane> panes);
[[nodiscard]] QWidget* make_row(std::initializer_list<Pane> panes);
[[nodiscard]] QSplitter* make_splitter(Qt::Orientation orientation, std::initializer_list<Pane> panes);
void set_shares(QSplitter* splitter, QList<int> shares);
// Restores where its borders were dragged, and keeps that from now on. `settings` may be null.
void remember_sizes(QSplitter* splitter, QSettings* settings, const QString& name);

}  // namespace fusescope::ui
