//! Writes what the simulator ran as Nsight Systems would.

use super::simulator::{Call, Execution, PHASES, Program};
use crate::support::Desk;

const TABLES: &str = "PRAGMA synchronous = OFF; BEGIN;
    CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);
    CREATE TABLE TARGET_INFO_SESSION_START_TIME (utcEpochNs);
    CREATE TABLE NVTX_EVENTS (start, end, eventType, globalTid, text);
    CREATE TABLE OSRT_API (start, end, globalTid, nameId);
    CREATE TABLE MPI_RANKS (globalTid, rank);
    CREATE TABLE MPI_COMMUNICATORS (rank, timestamp, commHandle, localRank, size, commUid);
    CREATE TABLE MPI_OTHER_EVENTS (start, end, globalTid, textId);
    CREATE TABLE MPI_P2P_EVENTS (start, end, globalTid, textId, commUid, tag, remoteRank, size, requestHandle);
    CREATE TABLE MPI_COLLECTIVES_EVENTS (start, end, globalTid, textId, commUid, rootRank);
    CREATE TABLE MPI_START_WAIT_EVENTS (start, end, globalTid, textId, requestHandle);";

const NAMES: [&str; 12] = [
    "pthread_cond_wait",
    "MPI_Init",
    "MPI_Waitall",
    "MPI_Send",
    "MPI_Ssend",
    "MPI_Isend",
    "MPI_Recv",
    "MPI_Irecv",
    "MPI_Barrier",
    "MPI_Allreduce",
    "MPI_Bcast",
    "MPI_Reduce",
];

/// The ways in which captures of one run may differ.
#[derive(Clone, Copy, Default)]
pub struct Capture {
    pub clock_error: i64,
    pub first_pid: usize,
    pub has_idle_thread: bool,
}

impl Capture {
    pub fn write(self, desk: &Desk, name: &str, program: &Program, run: &Execution, ranks: &[usize]) {
        let epoch = 1_790_000_000_000_000_000 + self.clock_error;
        let mut sql = format!("{TABLES} INSERT INTO TARGET_INFO_SESSION_START_TIME VALUES ({epoch});");
        for (id, name) in NAMES.iter().enumerate() {
            sql += &format!("INSERT INTO StringIds VALUES ({id}, '{name}');");
        }
        for &rank in ranks {
            let thread = 1 << 48 | (self.first_pid + 100 - rank) << 24 | 1;
            sql += &format!("INSERT INTO MPI_RANKS VALUES ({thread}, {rank});");
            for (uid, members) in (1..).zip(&program.groups) {
                if let Some(place) = members.iter().position(|&member| member == rank) {
                    sql += &format!(
                        "INSERT INTO MPI_COMMUNICATORS VALUES ({rank}, 0, {uid}, {place}, {}, {uid});",
                        members.len()
                    );
                }
            }
            if self.has_idle_thread {
                sql += &format!("INSERT INTO OSRT_API VALUES (0, {}, {}, 0);", run.end().now, thread + 1);
            }
            sql.extend(run.calls.iter().filter(|call| call.rank == rank).map(|call| rows_of(call, thread)));
        }
        std::fs::create_dir_all(desk.path(name).parent().unwrap()).unwrap();
        desk.database(name, &(sql + "COMMIT;"));
    }
}

fn rows_of(call: &Call, thread: usize) -> String {
    let Call { name, start, end, tag, .. } = *call;
    if PHASES.contains(&name) {
        return format!("INSERT INTO NVTX_EVENTS VALUES ({start}, {end}, 59, {thread}, '{name}');");
    }
    let or_null = |value: Option<usize>| value.map_or("NULL".into(), |value| value.to_string());
    let head =
        format!("{start}, {end}, {thread}, {}", NAMES.iter().position(|&known| known == name).unwrap());
    let uid = call.group + 1;
    let peer = or_null(call.peer);
    match name {
        "MPI_Init" => format!("INSERT INTO MPI_OTHER_EVENTS VALUES ({head});"),
        "MPI_Waitall" => String::from_iter(
            call.requests
                .iter()
                .map(|request| format!("INSERT INTO MPI_START_WAIT_EVENTS VALUES ({head}, {request});")),
        ),
        "MPI_Barrier" | "MPI_Allreduce" | "MPI_Bcast" | "MPI_Reduce" => {
            format!("INSERT INTO MPI_COLLECTIVES_EVENTS VALUES ({head}, {uid}, {peer});")
        }
        _ => {
            let request = or_null(call.requests.first().copied());
            format!("INSERT INTO MPI_P2P_EVENTS VALUES ({head}, {uid}, {tag}, {peer}, 8, {request});")
        }
    }
}
