//! The tables of Nsight Systems beyond ranges, calls and kernels. Their columns are those of nsys 2026.1.

use serde_json::json;

use crate::support::*;

const PROCESS: i64 = 7 << 24;
const THREAD: i64 = PROCESS + 7;

fn export(sql: &str) -> Desk {
    let desk = Desk::new();
    desk.database(
        "p.sqlite",
        &format!(
            "CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);
            INSERT INTO StringIds VALUES (0, 'cudaLaunchKernel'), (1, 'gemm'), (2, 'cudaLaunchHostFunc'), (3, 'decode'),
                (4, 'cublasSgemm'), (5, 'cudnnConvolutionForward'), (6, 'Compute Construct'), (7, '/src/jacobi.c'), (8, 'ucp_tag_send_nbx');
            CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, nameId, correlationId);
            INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (1000, 6000, {THREAD}, 0, 1);
            CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, globalPid, deviceId, streamId, correlationId, demangledName);
            INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (10000, 1010000, {PROCESS}, 1, 7, 1, 1);
            {sql}"
        ),
    );
    desk
}

#[test]
fn a_host_function_holds_up_its_stream_and_is_no_gpu_time() {
    let desk = export(&format!(
        "INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (7000, 8000, {THREAD}, 2, 2), (9000, 9500, {THREAD}, 0, 3);
        INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (21030000, 22030000, {PROCESS}, 1, 7, 3, 1);
        CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_HOST_NODE_AND_HOST_LAUNCH (start, end, globalPid, deviceId, streamId, correlationId);
        INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_HOST_NODE_AND_HOST_LAUNCH VALUES (1012000, 21025000, {PROCESS}, 1, 7, 2);
        CREATE TABLE CUDA_HOST_CALLBACK (start, end, globalTid, correlationId, nameId);
        INSERT INTO CUDA_HOST_CALLBACK VALUES (1020000, 21020000, {THREAD} + 1, 2, 3);"
    ));
    let path = desk.json(&["critical-path", "p.sqlite"]);
    assert_eq!([&row(&path, "decode")["on_path_ns"], &row(&path, "decode")["gain_ns"]], [20_000_000; 2]);
    assert_eq!(micros_on(&path, "gemm"), 2000);
    assert_eq!(desk.json(&["summarize", "p.sqlite"])["devices"][0]["busy_ns"], 2_000_000);
}

#[test]
fn the_calls_of_libraries_are_spans_that_own_what_they_launch() {
    let desk = export(&format!(
        "CREATE TABLE CUBLAS_EVENTS (start, end, globalTid, nameId); INSERT INTO CUBLAS_EVENTS VALUES (0, 8000, {THREAD}, 4);
        CREATE TABLE CUDNN_EVENTS (start, end, globalTid, nameId); INSERT INTO CUDNN_EVENTS VALUES (20000, 24000, {THREAD}, 5);
        CREATE TABLE CUPTI_ACTIVITY_KIND_OPENACC_OTHER (start, end, globalTid, nameId, srcFile, lineNo);
        INSERT INTO CUPTI_ACTIVITY_KIND_OPENACC_OTHER VALUES (30000, 37000, {THREAD}, 6, 7, 42);
        CREATE TABLE UCP_SUBMIT_EVENTS (start, end, globalTid, textId, packedSize);
        INSERT INTO UCP_SUBMIT_EVENTS VALUES (40000, 42000, {THREAD}, 8, 64), (50000, NULL, {THREAD}, 8, 64);"
    ));
    let summary = desk.json(&["summarize", "p.sqlite"]);
    let expected = [
        ("Compute Construct@jacobi.c:42", 1, 7, 7),
        ("cublasSgemm", 1, 8, 3),
        ("cudaLaunchKernel", 1, 5, 5),
        ("cudnnConvolutionForward", 1, 4, 4),
        ("gemm", 1, 1000, 1000),
        ("ucp_tag_send_nbx", 1, 2, 2),
    ];
    assert_eq!((times_of(&summary), notes(&summary)), (micros(expected), vec![]));
    assert_eq!(row(&summary, "cublasSgemm")["gpu_ns"], 1_000_000);
}

#[test]
fn metrics_and_allocations_are_counters_and_page_faults_are_drawn() {
    let desk = export(&format!(
        "CREATE TABLE TARGET_INFO_GPU_METRICS (typeId, metricId, metricName); INSERT INTO TARGET_INFO_GPU_METRICS VALUES (257, 3, 'SMs Active');
        CREATE TABLE GPU_METRICS (timestamp, typeId, metricId, value); INSERT INTO GPU_METRICS VALUES (0, 257, 3, 10), (500, 257, 3, 90);
        CREATE TABLE TARGET_INFO_NETWORK_METRICS (metricsListId, metricsIdx, name, unit);
        INSERT INTO TARGET_INFO_NETWORK_METRICS VALUES (1, 0, 'Bytes sent', 'B/ms');
        CREATE TABLE NET_NIC_METRIC (start, end, globalId, portId, metricsListId, metricsIdx, value);
        INSERT INTO NET_NIC_METRIC VALUES (0, 100, 5, 1, 1, 0, 4096);
        CREATE TABLE CUDA_GPU_MEMORY_USAGE_EVENTS (start, globalPid, deviceId, address, bytes, memKind, memoryOperationType);
        INSERT INTO CUDA_GPU_MEMORY_USAGE_EVENTS VALUES (10, {PROCESS}, 1, 16, 100, 2, 0), (20, {PROCESS}, 1, 32, 50, 2, 0),
            (30, {PROCESS}, 1, 16, 100, 2, 1), (35, {PROCESS}, 1, 99, 7, 2, 1), (40, {PROCESS}, 1, 48, 70, 2, 0);
        CREATE TABLE CUDA_UM_GPU_PAGE_FAULT_EVENTS (start, end, globalPid, deviceId, numberOfPageFaults);
        INSERT INTO CUDA_UM_GPU_PAGE_FAULT_EVENTS VALUES (20000, 50000, {PROCESS}, 1, 12);
        CREATE TABLE CUDA_UM_CPU_PAGE_FAULT_EVENTS (start, globalPid, address); INSERT INTO CUDA_UM_CPU_PAGE_FAULT_EVENTS VALUES (700, {PROCESS}, 16);"
    ));
    let counters = desk.json(&["summarize", "p.sqlite", "--by", "counter"]);
    let described = |name| json!(["id", "min", "peak"].map(|key| &row(&counters, name)[key]));
    assert_eq!(described("SMs Active"), json!(["GPU 1", 10.0, 90.0]));
    assert_eq!(described("Bytes sent [B/ms]"), json!(["NIC 5 port 1", 4096.0, 4096.0]));
    assert_eq!(described("allocated bytes"), json!(["device memory of GPU 1", 50.0, 150.0]));
    assert_eq!(desk.times(&["p.sqlite", "--kind", "overlay"]), micros([("[GPU page faults]", 1, 30, 30)]));
    assert_eq!(column(&desk.exported(&["p.sqlite"], "i"), "name"), json!(["[CPU page fault]"]));
    assert_eq!(notes(&counters), []);
}

#[test]
fn any_other_table_with_timed_rows_is_counted() {
    let desk = export(
        "CREATE TABLE VULKAN_API (start, end); INSERT INTO VULKAN_API VALUES (1, 2), (3, 4);
        CREATE TABLE GENERIC_EVENTS (timestamp); INSERT INTO GENERIC_EVENTS VALUES (1);
        CREATE TABLE OPENGL_API (start, end);
        CREATE TABLE ENUM_COLOURS (id); INSERT INTO ENUM_COLOURS VALUES (1);",
    );
    assert_eq!(notes(&desk.json(&["info", "p.sqlite"])), [("unread-table", 3)]);
    assert!(desk.run(&["info", "p.sqlite"]).ok().stderr.contains("VULKAN_API, GENERIC_EVENTS"));
}
