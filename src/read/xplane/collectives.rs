//! The endpoints of collectives. One process drives several devices, each of which is a member.

use super::lines::Site;
use super::purpose::{Members, Purpose};
use super::stats::Particulars;
use crate::meaning::xla;
use crate::state::builder::Builder;
use crate::state::endpoints::Endpoint;
use crate::state::{Role, SpanId};

#[derive(Default)]
pub struct Collectives {
    on_devices: Vec<(SpanId, u32, Members)>,
    /// Each with the device of the CPU that it ran for.
    host_operations: Vec<(SpanId, Option<u32>)>,
    /// Each with its name.
    rendezvous: Vec<(SpanId, String)>,
}

impl Collectives {
    pub fn note(&mut self, span: SpanId, site: &Site, purpose: Purpose, particulars: &Particulars) {
        match purpose {
            Purpose::Collective(members) => {
                self.on_devices.extend(site.device().map(|device| (span, device, members)))
            }
            Purpose::HostOperation => self.host_operations.push((span, particulars.device)),
            Purpose::Rendezvous => {
                self.rendezvous.push((span, String::from_utf8_lossy(particulars.name).into()))
            }
            _ => {}
        }
    }

    pub fn add_endpoints(mut self, builder: &mut Builder) {
        for &(span, device, members) in &self.on_devices {
            let (communicator, member_count) = match members {
                Members::Unknown => (String::new(), 0),
                Members::All(count) => ("all devices".into(), count),
                Members::OneGroup(count) => {
                    let host = &builder.header.source;
                    (format!("the group of device {device} in {host}"), count)
                }
            };
            add_endpoint(span, Some(device), &communicator, member_count, builder);
        }

        let place = |span: SpanId| (builder.spans[span].track, builder.spans[span].start);
        self.host_operations.sort_by_key(|&(span, _)| place(span));
        let mut meetings = vec![None; self.host_operations.len()];
        for (rendezvous, name) in &self.rendezvous {
            let started =
                self.host_operations.partition_point(|&(span, _)| place(span) <= place(*rendezvous));
            let Some(position) = started.checked_sub(1) else { continue };
            let [operation, inner] =
                [self.host_operations[position].0, *rendezvous].map(|span| builder.spans[span]);
            if operation.track == inner.track && inner.end <= operation.end {
                meetings[position] = Meeting::of(name);
            }
        }
        for ((span, device), meeting) in self.host_operations.into_iter().zip(meetings) {
            let label = builder.spans[span].label;
            if let Some(Meeting { opcode, devices }) = meeting {
                builder.spans[span].label = builder.with_category(label, &xla::category(&opcode));
                let count = devices.split(',').count() as u32;
                add_endpoint(span, device, &format!("devices {devices}"), count, builder);
            } else if xla::role_of_operation(builder.label_category(label)).is_some_and(Role::is_collective) {
                add_endpoint(span, device, "", 0, builder);
            }
        }
    }
}

fn add_endpoint(
    span: SpanId,
    device: Option<u32>,
    communicator: &str,
    member_count: u32,
    builder: &mut Builder,
) {
    let communicator = builder.strings.intern(communicator);
    builder.endpoints.push(Endpoint {
        span,
        communicator,
        member_count,
        device: device.into(),
        ..Endpoint::default()
    });
}

#[derive(Clone)]
struct Meeting<'a> {
    opcode: String,
    /// Such as `0, 1, 2, 3`.
    devices: &'a str,
}

impl Meeting<'_> {
    /// A rendezvous is called `all reduce RendezvousKey{run_id=RunId: 7, global_devices=[0, 1], ...}`.
    fn of(name: &str) -> Option<Meeting<'_>> {
        let (operation, key) = name.split_once(" RendezvousKey")?;
        let (devices, _) = key.split_once("global_devices=[")?.1.split_once(']')?;
        Some(Meeting { opcode: operation.replace(' ', "-"), devices })
    }
}

/// The groups are listed, as in `{{0,1},{2,3}}`, or given by their number and size, as in `[2,2]<=[4]`.
pub fn members_in_instruction(instruction: &str) -> Members {
    let Some((_, groups)) = instruction.split_once("replica_groups=") else { return Members::Unknown };
    let listed = || {
        let (list, _) = groups.strip_prefix("{{")?.split_once("}}")?;
        Some((list.split('}').count() as u32, list.split('}').next()?.split(',').count() as u32))
    };
    let by_shape = || {
        let (count, size) = groups.strip_prefix('[')?.split_once(']')?.0.split_once(',')?;
        count.parse().ok().zip(size.parse().ok())
    };
    match listed().or_else(by_shape) {
        Some((1, size)) => Members::All(size),
        Some((_, size)) => Members::OneGroup(size),
        None if groups.starts_with("{}") => Members::All(0),
        None => Members::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_of_groups_give_their_size() {
        for (groups, members) in [
            ("{}", Members::All(0)),
            ("{{0,1,2,3}}", Members::All(4)),
            ("{{0,1,2},{3,4,5}}", Members::OneGroup(3)),
            ("[1,8]<=[8]", Members::All(8)),
            ("[4,2]<=[2,4]T(1,0)", Members::OneGroup(2)),
        ] {
            let instruction =
                format!("%sum = f32[8]{{0}} all-reduce(%x), replica_groups={groups}, to_apply=%add");
            assert_eq!(members_in_instruction(&instruction), members, "{groups}");
        }
    }
}
