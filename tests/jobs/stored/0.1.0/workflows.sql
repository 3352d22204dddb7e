BEGIN TRANSACTION;
CREATE TABLE application_versions (
    version_id TEXT NOT NULL PRIMARY KEY,
    version_name TEXT NOT NULL UNIQUE,
    version_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL);
INSERT INTO "application_versions" VALUES('edc9ef8e-7b67-4eae-b072-d8ae6c24f379','1',1799178385000,1799178385000,'emphysema-node');
CREATE TABLE dbos_migrations (version INTEGER NOT NULL PRIMARY KEY);
INSERT INTO "dbos_migrations" VALUES(142);
CREATE TABLE "durable_object_state" (
    "application_name" TEXT NOT NULL,
    "object_name" TEXT NOT NULL,
    "object_id" TEXT NOT NULL,
    "key" TEXT NOT NULL,
    "value" TEXT NOT NULL,
    "serialization" TEXT,
    "updated_at" INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY ("application_name", "object_name", "object_id", "key")
);
CREATE TABLE "external_objects" (
    "object_key" TEXT NOT NULL,
    "store_id" TEXT NOT NULL,
    "workflow_uuid" TEXT NOT NULL,
    "created_at" INTEGER NOT NULL,
    PRIMARY KEY ("store_id", "object_key")
);
CREATE TABLE notifications (
    message_uuid TEXT NOT NULL DEFAULT (hex(randomblob(16))) PRIMARY KEY,
    destination_uuid TEXT NOT NULL,
    topic TEXT,
    message TEXT NOT NULL,
    created_at_epoch_ms INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000), "serialization" TEXT DEFAULT NULL, "consumed" BOOLEAN NOT NULL DEFAULT FALSE, consumed_by_function_id INTEGER,
    FOREIGN KEY (destination_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE "operation_outputs" (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    function_name TEXT NOT NULL DEFAULT '',
    output TEXT,
    error TEXT,
    child_workflow_id TEXT,
    started_at_epoch_ms INTEGER,
    completed_at_epoch_ms INTEGER,
    serialization TEXT,
    application_name TEXT DEFAULT NULL,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY (workflow_uuid, function_id)
);
INSERT INTO "operation_outputs" VALUES('2a2e05f308034cc08bc9cc7bf2ab4e9c',1,'analyse_step','gAROLg==',NULL,NULL,1799178395009,1799178395683,'py_pickle','emphysema-node',1799178395000);
INSERT INTO "operation_outputs" VALUES('2d59ee890c98492b82fc91efcfd2fb9f',1,'deliver_step','gAROLg==',NULL,NULL,1799178395719,1799178395797,'py_pickle','emphysema-node',1799178395000);
INSERT INTO "operation_outputs" VALUES('c1bea915cf4942b9bf0e19a3217f5809',1,'draw_step','gAROLg==',NULL,NULL,1799178395727,1799178396730,'py_pickle','emphysema-node',1799178396000);
INSERT INTO "operation_outputs" VALUES('8faa2b85a0a24859b505e1928fc5518b',1,'deliver_step','gAROLg==',NULL,NULL,1799178396756,1799178396890,'py_pickle','emphysema-node',1799178396000);
INSERT INTO "operation_outputs" VALUES('8d422ab570404e929f0899b7cfdb970e',1,'analyse_step','gAROLg==',NULL,NULL,1799178397993,1799178398526,'py_pickle','emphysema-node',1799178398000);
INSERT INTO "operation_outputs" VALUES('8245d48eb5f8489788be4f7c6a1d32e5',1,'draw_step','gAROLg==',NULL,NULL,1799178398568,1799178398820,'py_pickle','emphysema-node',1799178398000);
CREATE TABLE queues (
    queue_id TEXT PRIMARY KEY DEFAULT (hex(randomblob(16))),
    name TEXT NOT NULL UNIQUE,
    concurrency INTEGER,
    worker_concurrency INTEGER,
    rate_limit_max INTEGER,
    rate_limit_period_sec REAL,
    priority_enabled BOOLEAN NOT NULL DEFAULT FALSE,
    partition_queue BOOLEAN NOT NULL DEFAULT FALSE,
    polling_interval_sec REAL NOT NULL DEFAULT 1.0,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL, "partition_concurrency" INTEGER DEFAULT NULL, "partition_worker_concurrency" INTEGER DEFAULT NULL, "partition_rate_limit_max" INTEGER DEFAULT NULL, "partition_rate_limit_period_sec" REAL DEFAULT NULL);
INSERT INTO "queues" VALUES('FC4B3C51D7E9D8DEA84D9EE117174620','delivery to PACS',NULL,3,NULL,NULL,1,0,0.5,1799178385000,1799178385578,'emphysema-node',NULL,NULL,NULL,NULL);
INSERT INTO "queues" VALUES('E2DE1FE82292362CE96B226FB5F0822E','delivery to ',NULL,3,NULL,NULL,1,0,0.5,1799178385000,1799178385587,'emphysema-node',NULL,NULL,NULL,NULL);
INSERT INTO "queues" VALUES('B87E44888F27A98878FBD1FDC417D2A2','fetch from PACS',NULL,3,NULL,NULL,1,0,0.5,1799178385000,1799178385591,'emphysema-node',NULL,NULL,NULL,NULL);
INSERT INTO "queues" VALUES('033C4C6BBB4524A820D88C95D057D385','fetch from ',NULL,3,NULL,NULL,1,0,0.5,1799178385000,1799178385594,'emphysema-node',NULL,NULL,NULL,NULL);
INSERT INTO "queues" VALUES('E140F6521A761541426A6AEAFA5B3935','analysis',NULL,1,NULL,NULL,1,0,0.5,1799178385000,1799178385597,'emphysema-node',NULL,NULL,NULL,NULL);
INSERT INTO "queues" VALUES('B6BFA61A7E2B3E4E00FB234CF3F33755','drawing',NULL,1,NULL,NULL,1,0,0.5,1799178385000,1799178385599,'emphysema-node',NULL,NULL,NULL,NULL);
CREATE TABLE streams (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    "offset" INTEGER NOT NULL, function_id INTEGER NOT NULL DEFAULT 0, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key, "offset"),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_events (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_events_history (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, function_id, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid)
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_input (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    inputs TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_input" VALUES('2a2e05f308034cc08bc9cc7bf2ab4e9c','gASVPAAAAAAAAAB9lCiMBGFyZ3OUjCAyYTJlMDVmMzA4MDM0Y2MwOGJjOWNjN2JmMmFiNGU5Y5SFlIwGa3dhcmdzlH2UdS4=',1799178394000);
INSERT INTO "workflow_input" VALUES('2d59ee890c98492b82fc91efcfd2fb9f','gASVPAAAAAAAAAB9lCiMBGFyZ3OUjCAyZDU5ZWU4OTBjOTg0OTJiODJmYzkxZWZjZmQyZmI5ZpSFlIwGa3dhcmdzlH2UdS4=',1799178395000);
INSERT INTO "workflow_input" VALUES('c1bea915cf4942b9bf0e19a3217f5809','gASVPAAAAAAAAAB9lCiMBGFyZ3OUjCBjMWJlYTkxNWNmNDk0MmI5YmYwZTE5YTMyMTdmNTgwOZSFlIwGa3dhcmdzlH2UdS4=',1799178395000);
INSERT INTO "workflow_input" VALUES('8faa2b85a0a24859b505e1928fc5518b','gASVPAAAAAAAAAB9lCiMBGFyZ3OUjCA4ZmFhMmI4NWEwYTI0ODU5YjUwNWUxOTI4ZmM1NTE4YpSFlIwGa3dhcmdzlH2UdS4=',1799178396000);
INSERT INTO "workflow_input" VALUES('8d422ab570404e929f0899b7cfdb970e','gASVPAAAAAAAAAB9lCiMBGFyZ3OUjCA4ZDQyMmFiNTcwNDA0ZTkyOWYwODk5YjdjZmRiOTcwZZSFlIwGa3dhcmdzlH2UdS4=',1799178397000);
INSERT INTO "workflow_input" VALUES('c88035295322474f82d7553cdaa9f55f','gASVPAAAAAAAAAB9lCiMBGFyZ3OUjCBjODgwMzUyOTUzMjI0NzRmODJkNzU1M2NkYWE5ZjU1ZpSFlIwGa3dhcmdzlH2UdS4=',1799178398000);
INSERT INTO "workflow_input" VALUES('8245d48eb5f8489788be4f7c6a1d32e5','gASVPAAAAAAAAAB9lCiMBGFyZ3OUjCA4MjQ1ZDQ4ZWI1Zjg0ODk3ODhiZTRmN2M2YTFkMzJlNZSFlIwGa3dhcmdzlH2UdS4=',1799178398000);
CREATE TABLE workflow_output (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    output TEXT,
    error TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_output" VALUES('2a2e05f308034cc08bc9cc7bf2ab4e9c','gAROLg==',NULL,1799178395000);
INSERT INTO "workflow_output" VALUES('2d59ee890c98492b82fc91efcfd2fb9f','gAROLg==',NULL,1799178395000);
INSERT INTO "workflow_output" VALUES('c1bea915cf4942b9bf0e19a3217f5809','gAROLg==',NULL,1799178396000);
INSERT INTO "workflow_output" VALUES('8faa2b85a0a24859b505e1928fc5518b','gAROLg==',NULL,1799178396000);
INSERT INTO "workflow_output" VALUES('8d422ab570404e929f0899b7cfdb970e','gAROLg==',NULL,1799178398000);
INSERT INTO "workflow_output" VALUES('8245d48eb5f8489788be4f7c6a1d32e5','gAROLg==',NULL,1799178398000);
CREATE TABLE workflow_schedules (
    schedule_id TEXT PRIMARY KEY,
    schedule_name TEXT NOT NULL UNIQUE,
    workflow_name TEXT NOT NULL,
    workflow_class_name TEXT,
    schedule TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'ACTIVE',
    context TEXT NOT NULL
, "last_fired_at" TEXT DEFAULT NULL, "automatic_backfill" BOOLEAN NOT NULL DEFAULT FALSE, "cron_timezone" TEXT DEFAULT NULL, "queue_name" TEXT DEFAULT NULL, "application_name" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL, "queue_partition_key" TEXT DEFAULT NULL);
CREATE TABLE workflow_status (
    workflow_uuid TEXT PRIMARY KEY,
    status TEXT,
    name TEXT,
    authenticated_user TEXT,
    assumed_role TEXT,
    authenticated_roles TEXT,
    request TEXT,
    output TEXT,
    error TEXT,
    executor_id TEXT,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    application_version TEXT,
    application_id TEXT,
    class_name TEXT DEFAULT NULL,
    config_name TEXT DEFAULT NULL,
    recovery_attempts INTEGER DEFAULT 0,
    queue_name TEXT,
    workflow_timeout_ms INTEGER,
    workflow_deadline_epoch_ms INTEGER,
    inputs TEXT,
    started_at_epoch_ms INTEGER,
    deduplication_id TEXT,
    priority INTEGER NOT NULL DEFAULT 0
, queue_partition_key TEXT, forked_from TEXT, "owner_xid" TEXT DEFAULT NULL, "parent_workflow_id" TEXT DEFAULT NULL, "serialization" TEXT DEFAULT NULL, "delay_until_epoch_ms" BIGINT DEFAULT NULL, "was_forked_from" BOOLEAN NOT NULL DEFAULT FALSE, "rate_limited" BOOLEAN NOT NULL DEFAULT FALSE, "completed_at" BIGINT, "attributes" TEXT, "schedule_name" TEXT, "debounce_deadline_epoch_ms" BIGINT DEFAULT NULL, "is_debounced" BOOLEAN NOT NULL DEFAULT FALSE, "application_name" TEXT DEFAULT NULL, "creator_xid" TEXT DEFAULT NULL, "suspend_key" TEXT DEFAULT NULL, "archive_pending" BOOLEAN DEFAULT NULL, "result_waiter_ids" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL);
INSERT INTO "workflow_status" VALUES('2a2e05f308034cc08bc9cc7bf2ab4e9c','SUCCESS','analyse',NULL,NULL,NULL,NULL,NULL,NULL,'local',1799178394000,1799178395000,'1','',NULL,NULL,1,'analysis',NULL,NULL,NULL,1799178395000,NULL,1,NULL,NULL,NULL,NULL,'py_pickle',NULL,0,0,1799178395000,'null',NULL,NULL,0,'emphysema-node','50d4919e-10e7-47bc-a408-d6ced51ddc7f',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('2d59ee890c98492b82fc91efcfd2fb9f','SUCCESS','deliver',NULL,NULL,NULL,NULL,NULL,NULL,'local',1799178395000,1799178395000,'1','',NULL,NULL,1,'delivery to PACS',NULL,NULL,NULL,1799178395000,NULL,1,NULL,NULL,NULL,NULL,'py_pickle',NULL,0,0,1799178395000,'null',NULL,NULL,0,'emphysema-node','dec603d4-71db-40b0-b6c2-f997fc82ce59',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('c1bea915cf4942b9bf0e19a3217f5809','SUCCESS','draw',NULL,NULL,NULL,NULL,NULL,NULL,'local',1799178395000,1799178396000,'1','',NULL,NULL,1,'drawing',NULL,NULL,NULL,1799178395000,NULL,1,NULL,NULL,NULL,NULL,'py_pickle',NULL,0,0,1799178396000,'null',NULL,NULL,0,'emphysema-node','efb9ab20-eab6-4bf4-95ed-c116605ead63',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('8faa2b85a0a24859b505e1928fc5518b','SUCCESS','deliver',NULL,NULL,NULL,NULL,NULL,NULL,'local',1799178396000,1799178396000,'1','',NULL,NULL,1,'delivery to PACS',NULL,NULL,NULL,1799178396000,NULL,1,NULL,NULL,NULL,NULL,'py_pickle',NULL,0,0,1799178396000,'null',NULL,NULL,0,'emphysema-node','da41f502-9fa3-4f84-9786-e5691d813918',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('8d422ab570404e929f0899b7cfdb970e','SUCCESS','analyse',NULL,NULL,NULL,NULL,NULL,NULL,'local',1799178397000,1799178398000,'1','',NULL,NULL,1,'analysis',NULL,NULL,NULL,1799178397000,NULL,1,NULL,NULL,NULL,NULL,'py_pickle',NULL,0,0,1799178398000,'null',NULL,NULL,0,'emphysema-node','e4ad5b67-9d82-45bf-b178-8eb59ee7a82c',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('c88035295322474f82d7553cdaa9f55f','PENDING','deliver',NULL,NULL,NULL,NULL,NULL,NULL,'local',1799178398000,1799178398000,'1','',NULL,NULL,1,'delivery to PACS',NULL,NULL,NULL,1799178398000,NULL,1,NULL,NULL,'d4cab189-944c-4eb9-b648-8ba227b4b8b1',NULL,'py_pickle',NULL,0,0,NULL,'null',NULL,NULL,0,'emphysema-node','da6562b6-ad14-4d70-b2fc-d35b04f9b10f',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('8245d48eb5f8489788be4f7c6a1d32e5','SUCCESS','draw',NULL,NULL,NULL,NULL,NULL,NULL,'local',1799178398000,1799178398000,'1','',NULL,NULL,1,'drawing',NULL,NULL,NULL,1799178398000,NULL,1,NULL,NULL,NULL,NULL,'py_pickle',NULL,0,0,1799178398000,'null',NULL,NULL,0,'emphysema-node','f9daccfe-5cfc-410b-b698-2e3c5a7a0bc5',NULL,NULL,NULL,NULL,NULL);
CREATE INDEX workflow_status_created_at_index ON workflow_status (created_at);
CREATE INDEX idx_workflow_topic ON notifications (destination_uuid, topic);
CREATE INDEX "idx_workflow_status_delayed" ON "workflow_status" ("delay_until_epoch_ms") WHERE status = 'DELAYED';
CREATE INDEX "idx_workflow_status_forked_from" ON "workflow_status" ("forked_from") WHERE "forked_from" IS NOT NULL;
CREATE INDEX "idx_workflow_status_parent_workflow_id" ON "workflow_status" ("parent_workflow_id") WHERE "parent_workflow_id" IS NOT NULL;
CREATE UNIQUE INDEX "uq_workflow_status_dedup_id" ON "workflow_status" ("queue_name", "deduplication_id") WHERE "deduplication_id" IS NOT NULL;
CREATE INDEX "idx_workflow_status_pending" ON "workflow_status" ("created_at") WHERE "status" = 'PENDING';
CREATE INDEX "idx_workflow_status_failed" ON "workflow_status" ("status", "created_at") WHERE "status" IN ('ERROR', 'CANCELLED', 'MAX_RECOVERY_ATTEMPTS_EXCEEDED');
CREATE INDEX "idx_workflow_status_rate_limited" ON "workflow_status" ("queue_name", "started_at_epoch_ms") WHERE "rate_limited" = TRUE;
CREATE INDEX "idx_workflow_status_completed_at" ON "workflow_status" ("completed_at") WHERE "completed_at" IS NOT NULL;
CREATE INDEX "idx_workflow_status_started_at" ON "workflow_status" ("started_at_epoch_ms") WHERE "started_at_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_workflow_status_schedule_name" ON "workflow_status" ("schedule_name") WHERE "schedule_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_owner_version"
    ON application_versions ("application_name", "version_name")
    WHERE "application_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_unclaimed_version"
    ON application_versions ("version_name")
    WHERE "application_name" IS NULL;
CREATE INDEX idx_workflow_input_retention
    ON workflow_input (retention_timestamp);
CREATE INDEX idx_workflow_output_retention
    ON workflow_output (retention_timestamp);
CREATE INDEX idx_operation_outputs_retention
    ON operation_outputs (retention_timestamp);
CREATE INDEX "idx_workflow_status_in_flight_v2" ON "workflow_status" ("queue_name", "status", "priority", "created_at", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING');
CREATE INDEX "idx_workflow_status_partition_dequeue_v3" ON "workflow_status" ("queue_name", "status", "queue_partition_key", "priority", "created_at", "workflow_uuid", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING') AND "queue_partition_key" IS NOT NULL;
CREATE INDEX "idx_operation_outputs_completed_at_function_name_v2" ON "operation_outputs" ("completed_at_epoch_ms", "function_name", "application_name");
CREATE INDEX "idx_application_versions_timestamp" ON "application_versions" ("version_timestamp" DESC);
CREATE INDEX "idx_application_versions_owner_timestamp" ON "application_versions" ("application_name", "version_timestamp" DESC);
CREATE INDEX "idx_workflow_status_suspended" ON "workflow_status" ("delay_until_epoch_ms") WHERE "status" = 'SUSPENDED';
CREATE INDEX "idx_workflow_status_deadline_v2" ON "workflow_status" ("workflow_deadline_epoch_ms") WHERE "status" IN ('ENQUEUED', 'PENDING', 'DELAYED', 'SUSPENDED') AND "workflow_deadline_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_external_objects_store_created_at" ON "external_objects" ("store_id", "created_at");
CREATE INDEX "idx_workflow_status_archive_pending" ON "workflow_status" ("application_name", "completed_at", "workflow_uuid") WHERE "archive_pending" IS TRUE;
CREATE INDEX "idx_workflow_status_object" ON "workflow_status" ("object_name", "created_at", "application_name") WHERE "object_name" IS NOT NULL;
CREATE INDEX "idx_workflow_status_object_id" ON "workflow_status" ("object_id", "created_at", "application_name") WHERE "object_id" IS NOT NULL;
COMMIT;
