-- Makes format 2 of format 1.
ALTER TABLE regions ADD COLUMN module TEXT;
ALTER TABLE regions ADD COLUMN module_class TEXT;
ALTER TABLE regions ADD COLUMN models JSON NOT NULL DEFAULT '[]';
ALTER TABLE regions ADD COLUMN measured_as TEXT;
ALTER TABLE regions ADD COLUMN calls_at_size INTEGER;
ALTER TABLE measurements ADD COLUMN error TEXT;
ALTER TABLE problems ADD COLUMN error TEXT;
ALTER TABLE trials ADD COLUMN family TEXT;

CREATE TABLE real_steps (
  name TEXT PRIMARY KEY, origin TEXT NOT NULL, device TEXT NOT NULL, device_name TEXT, rank INTEGER,
  compiler TEXT, steps_ns JSON NOT NULL, traced_step_ns REAL, traced_steps INTEGER NOT NULL,
  unprofiled_step_ns REAL, host_ns REAL, communication_ns REAL, exposed_communication_ns REAL,
  peaks JSON, memory JSON);

CREATE TABLE phase_totals (
  owner TEXT NOT NULL REFERENCES real_steps, phase TEXT NOT NULL, time_ns REAL NOT NULL, device_ns REAL,
  host_ns REAL);

CREATE TABLE op_totals (
  owner TEXT NOT NULL REFERENCES real_steps, op TEXT, shapes TEXT, dtype TEXT, phase TEXT NOT NULL,
  module TEXT, source JSON, kind TEXT NOT NULL, within TEXT, annotation TEXT, compiled BOOLEAN NOT NULL,
  between_graphs BOOLEAN NOT NULL, count REAL NOT NULL, launches REAL NOT NULL, device_ns REAL NOT NULL,
  flops REAL, least_flops REAL, bytes REAL, tensors JSON NOT NULL, kernels JSON NOT NULL);

CREATE TABLE modules (
  owner TEXT NOT NULL REFERENCES real_steps, path TEXT NOT NULL, class_name TEXT NOT NULL, parent TEXT,
  calls REAL);

CREATE TABLE annotation_totals (
  owner TEXT NOT NULL REFERENCES real_steps, name TEXT NOT NULL, count REAL NOT NULL, host_ns REAL NOT NULL,
  device_ns REAL NOT NULL);

CREATE TABLE delays (
  owner TEXT NOT NULL REFERENCES real_steps, cause TEXT NOT NULL, phase TEXT NOT NULL, what TEXT, source JSON,
  module TEXT, count REAL NOT NULL, cost_ns REAL NOT NULL);

CREATE TABLE compile_events (
  owner TEXT NOT NULL REFERENCES real_steps, event TEXT NOT NULL, source JSON, reason TEXT NOT NULL,
  count INTEGER NOT NULL, time_ns REAL);

CREATE TABLE traces (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, rank INTEGER);

CREATE TABLE labels (
  trace INTEGER NOT NULL REFERENCES traces, id INTEGER NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL,
  file TEXT NOT NULL, line INTEGER NOT NULL, text TEXT NOT NULL, code TEXT NOT NULL, arguments JSON NOT NULL,
  PRIMARY KEY (trace, id));

CREATE TABLE launch_labels (
  trace INTEGER NOT NULL REFERENCES traces, id INTEGER NOT NULL, device TEXT NOT NULL, kernel JSON NOT NULL,
  PRIMARY KEY (trace, id));

CREATE TABLE scopes (
  trace INTEGER NOT NULL REFERENCES traces, label INTEGER NOT NULL,
  thread INTEGER NOT NULL, start_ns INTEGER NOT NULL,
  end_ns INTEGER NOT NULL, correlation INTEGER NOT NULL, sequence INTEGER NOT NULL);

CREATE TABLE launches (
  trace INTEGER NOT NULL REFERENCES traces, label INTEGER NOT NULL,
  stream INTEGER NOT NULL, start_ns INTEGER NOT NULL,
  duration_ns INTEGER, correlation INTEGER NOT NULL, op_correlation INTEGER NOT NULL);

CREATE TABLE script_trials (
  number INTEGER PRIMARY KEY, role TEXT NOT NULL, switches JSON NOT NULL, status TEXT NOT NULL,
  steps_ns JSON NOT NULL, compile_s REAL, cached_graphs INTEGER NOT NULL, peak_bytes INTEGER,
  wall_s REAL NOT NULL);

CREATE TABLE switches (
  name TEXT PRIMARY KEY, outcome TEXT NOT NULL, reason TEXT NOT NULL, gain_ns REAL, predicted_ns REAL, code TEXT);
