//! What a plane and a line hold, which only their names tell.

/// Where a plane's events took place.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Site {
    Host,
    Gpu(u32),
    Tpu(u32),
    /// The plane of another collector, by its name.
    Other(String),
}

impl Site {
    pub fn of(plane_name: &str) -> Site {
        let number = |prefix: &str| plane_name.strip_prefix(prefix)?.parse().ok();
        match (number("/device:GPU:"), number("/device:TPU:")) {
            (Some(gpu), _) => Site::Gpu(gpu),
            (_, Some(tpu)) => Site::Tpu(tpu),
            _ if plane_name.starts_with("/host:") => Site::Host,
            _ => Site::Other(plane_name.into()),
        }
    }

    pub fn device(&self) -> Option<u32> {
        if let Site::Gpu(number) | Site::Tpu(number) = *self { Some(number) } else { None }
    }

    pub fn title(&self) -> String {
        match self {
            Site::Host => "host".into(),
            Site::Gpu(number) => format!("GPU {number}"),
            Site::Tpu(number) => format!("TPU {number}"),
            Site::Other(name) => name.clone(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Use {
    Thread,
    DeviceWork,
    /// One slice for each run of a program on a TPU, over its operations.
    ProgramRuns,
    /// It restates other lines, or marks something.
    Overlay,
}

/// A viewer derives these from the other lines, and may have saved them.
const DERIVED_LINES: [&str; 9] = [
    "Steps",
    "TensorFlow Ops",
    "TensorFlow Name Scope",
    "Framework Ops",
    "Framework Name Scope",
    "XLA Modules",
    "XLA Ops",
    "Source code",
    "Launch Stats",
];

impl Use {
    pub fn of(site: &Site, line_name: &str) -> Use {
        match site {
            Site::Host if !DERIVED_LINES.contains(&line_name) => Use::Thread,
            Site::Gpu(_) if line_name.starts_with("Stream #") => Use::DeviceWork,
            Site::Tpu(_) if line_name == "XLA Ops" => Use::DeviceWork,
            Site::Tpu(_) if line_name == "XLA Modules" => Use::ProgramRuns,
            _ => Use::Overlay,
        }
    }
}

/// A thread's name without the id that differs from run to run.
pub fn without_id(line_name: &str) -> &str {
    line_name
        .rsplit_once('/')
        .filter(|(_, id)| id.parse::<i128>().is_ok())
        .map_or(line_name, |(name, _)| name)
}
