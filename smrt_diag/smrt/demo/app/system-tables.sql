-- The parts of s-m-r-t's system tables that the demo uses, in types that every engine takes.

CREATE TABLE _smrt_schema_migrations (
  id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, version TEXT NOT NULL DEFAULT '1.0.0',
  applied_at TIMESTAMPTZ, execution_time_ms BIGINT, package_name TEXT DEFAULT '@demo/shop',
  source_file TEXT, status TEXT NOT NULL, error_message TEXT, attempts BIGINT DEFAULT 1,
  is_reversible BIGINT DEFAULT 1, rolled_back_at TIMESTAMPTZ, applied_by TEXT, batch BIGINT
);

CREATE TABLE _smrt_jobs (
  id TEXT PRIMARY KEY, tenant_id TEXT, queue TEXT NOT NULL DEFAULT 'default',
  object_type TEXT NOT NULL, object_id TEXT, method TEXT NOT NULL, args TEXT,
  run_at TIMESTAMPTZ NOT NULL, status TEXT NOT NULL, attempts BIGINT NOT NULL DEFAULT 0,
  max_attempts BIGINT NOT NULL DEFAULT 3, started_at TIMESTAMPTZ, completed_at TIMESTAMPTZ,
  last_error TEXT, task_id TEXT, task_owner_id TEXT, worker_id TEXT, worker_heartbeat TIMESTAMPTZ
);

CREATE TABLE _smrt_job_events (
  id TEXT PRIMARY KEY, tenant_id TEXT, job_id TEXT NOT NULL, message TEXT NOT NULL DEFAULT ''
);

CREATE TABLE _smrt_workers (
  id TEXT PRIMARY KEY, worker_id TEXT NOT NULL UNIQUE, pid BIGINT, hostname TEXT,
  started_at TIMESTAMPTZ, heartbeat_at TIMESTAMPTZ, lease_expires_at TIMESTAMPTZ, queues TEXT,
  status TEXT NOT NULL DEFAULT 'running'
);

CREATE TABLE _smrt_agent_schedules (
  id TEXT PRIMARY KEY, tenant_id TEXT, agent_type TEXT, agent_id TEXT, agent_config TEXT,
  cron TEXT, timezone TEXT DEFAULT 'UTC', enabled BOOLEAN DEFAULT TRUE,
  status TEXT DEFAULT 'active', last_run TIMESTAMPTZ, next_run TIMESTAMPTZ, last_status TEXT,
  last_error TEXT, run_count BIGINT DEFAULT 0, success_count BIGINT DEFAULT 0,
  failure_count BIGINT DEFAULT 0, max_concurrent BIGINT DEFAULT 1, running_count BIGINT DEFAULT 0,
  timeout BIGINT DEFAULT 3600000, method TEXT DEFAULT 'run', method_args TEXT
);

CREATE TABLE _smrt_dispatch (
  id TEXT PRIMARY KEY, type TEXT NOT NULL, source TEXT NOT NULL, source_id TEXT, payload TEXT,
  status TEXT NOT NULL, attempts BIGINT DEFAULT 1, last_error TEXT, processed_at TIMESTAMPTZ,
  processed_by TEXT, target_subscriber TEXT, correlation_id TEXT, tenant_id TEXT,
  created_at TIMESTAMPTZ, updated_at TIMESTAMPTZ
);

CREATE TABLE _smrt_dispatch_subscriptions (
  id TEXT PRIMARY KEY, signal_type TEXT NOT NULL, subscriber TEXT NOT NULL,
  handler TEXT NOT NULL DEFAULT 'handleDispatch', delivery TEXT NOT NULL DEFAULT 'compete',
  enabled BIGINT DEFAULT 1, tenant_id TEXT, created_at TIMESTAMPTZ, updated_at TIMESTAMPTZ
);

CREATE TABLE _smrt_changes (
  seq BIGINT PRIMARY KEY, table_name TEXT NOT NULL, row_id TEXT, operation TEXT NOT NULL,
  tenant_id TEXT, created_at TIMESTAMPTZ NOT NULL
);
