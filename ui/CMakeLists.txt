set(CMAKE_AUTOMOC ON)
fusescope_embed(${PROJECT_SOURCE_DIR}/resources/desktop/fusescope.svg)

fusescope_library(ui_models models fusescope_import fusescope_report Qt6::Gui Qt6::Concurrent)
fusescope_library(ui_widgets widgets fusescope_ui_models Qt6::Widgets Qt6::Svg)
fusescope_library(ui_pages pages fusescope_ui_widgets)
