CREATE TABLE rocpd_metadata AS SELECT 'schema_version' AS tag, '3' AS value;
CREATE TABLE rocpd_string (id, string);
INSERT INTO rocpd_string VALUES (1, 'MARKER_CORE_RANGE_API'), (2, 'HIP_RUNTIME_API'), (3, 'hipLaunchKernel'), (4, 'hipMemcpy'),
    (5, 'MEMORY_COPY_DEVICE_TO_HOST');
CREATE TABLE rocpd_event (id, category_id, stack_id, extdata);
INSERT INTO rocpd_event VALUES (1, 1, 1, '{"message":"step"}'), (2, 2, 2, ''), (3, 2, 3, ''), (4, 0, 2, ''), (5, 0, 3, '');
CREATE TABLE rocpd_arg AS SELECT 2 AS event_id, 'stream' AS name, '0x1' AS value;
CREATE TABLE rocpd_info_process AS SELECT 1 AS id, 7 AS pid;
CREATE TABLE rocpd_info_agent AS SELECT 5 AS id, 'GPU' AS type, 3 AS type_index, 'MI300' AS product_name;
CREATE TABLE rocpd_info_kernel_symbol AS SELECT 9 AS id, 'gemm' AS display_name, 16 AS sgpr_count;
CREATE TABLE rocpd_pmc_event AS SELECT 4 AS event_id, 1 AS pmc_id, 2.5 AS value;
CREATE TABLE rocpd_sample AS SELECT 1 AS track_id, 1000000000000100 AS timestamp, 1 AS event_id;
CREATE TABLE regions (pid, tid, start INT, end INT, name_id, event_id);
INSERT INTO regions VALUES (1, 7, 1e15, 1e15 + 600, 6, 1), (1, 7, 1e15, 1e15 + 10, 3, 2), (1, 7, 1e15 + 10, 1e15 + 590, 4, 3);
CREATE VIEW rocpd_region AS SELECT * FROM regions;
CREATE TABLE rocpd_kernel_dispatch (pid, agent_id, kernel_id, queue_id, start INT, end INT, event_id);
INSERT INTO rocpd_kernel_dispatch VALUES (1, 5, 9, 1, 1e15 + 20, 1e15 + 520, 4);
CREATE TABLE rocpd_memory_copy (pid, start INT, end INT, name_id, src_agent_id, size INT, event_id);
INSERT INTO rocpd_memory_copy VALUES (1, 1e15 + 530, 1e15 + 580, 5, 5, 1e15, 5);
