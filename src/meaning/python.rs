//! The names that profilers give to Python's frames.

/// A function, with the file or the built-in type or module that has it.
#[derive(Debug, PartialEq)]
pub struct Frame<'a> {
    /// Without its folder. Empty for a built-in function whose module is not told.
    pub home: &'a str,
    pub function: &'a str,
}

impl<'a> Frame<'a> {
    pub fn of(name: &'a str) -> Option<Frame<'a>> {
        let file_name = |path: &'a str| path.rsplit(['/', '\\']).next();
        let (home, function) = if let Some(rest) = name.strip_prefix("<built-in function ") {
            ("", rest.strip_suffix('>')?)
        } else if let Some(rest) = name.strip_prefix("<built-in method ") {
            let (function, owner) = rest.split_once(" of ")?;
            (owner.split([' ', '>']).next()?, function)
        } else if let Some((place, function)) = name.strip_prefix('$').and_then(|rest| rest.split_once(' ')) {
            // XLA has `$file:line function`, and `$module function` for what is built in.
            (place.split(':').next()?, function)
        } else if let Some(rest) = name.strip_suffix(')') {
            // VizTracer has `Class.function (path:line)`.
            let (function, place) = rest.split_once(" (")?;
            (file_name(place.rsplit_once(':')?.0)?, function.rsplit('.').next()?)
        } else if let Some((place, function)) = name.rsplit_once(' ') {
            // PyTorch has `path(line): function`.
            (file_name(place.strip_suffix("):")?.rsplit_once('(')?.0)?, function)
        } else {
            name.rsplit_once('.')?
        };
        Some(Frame { home, function })
    }

    /// The path and the line in a frame's name, in any spelling.
    pub fn place_of(name: &str) -> Option<(&str, &str)> {
        let (path, line) = match name.strip_suffix(')') {
            _ if name.starts_with('$') => name[1..].split_once(' ')?.0.rsplit_once(':')?,
            Some(rest) => rest.split_once(" (")?.1.rsplit_once(':')?,
            None => name.rsplit_once("): ")?.0.rsplit_once('(')?,
        };
        line.parse::<u32>().is_ok().then_some((path, line))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_home_and_the_function() {
        for (name, home, function) in [
            ("/usr/lib/python3.12/threading.py(359): wait", "threading.py", "wait"),
            ("Condition.wait (C:\\Program Files (x86)\\Lib\\threading.py:295)", "threading.py", "wait"),
            ("<built-in method acquire of _thread.lock object at 0x7f3a>", "_thread.lock", "acquire"),
            ("<built-in function sleep>", "", "sleep"),
            ("$threading.py:295 wait", "threading.py", "wait"),
            ("$time sleep", "time", "sleep"),
            ("_thread.lock.acquire", "_thread.lock", "acquire"),
        ] {
            assert_eq!(Frame::of(name), Some(Frame { home, function }));
        }
        assert_eq!(Frame::of("wait for threading.py"), None);
    }
}
