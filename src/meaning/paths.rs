//! Finds the paths of files in a text, and tells them from names that merely have a slash.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::code::is_library;

/// Stands for the folders of a library's Python file, so that its frames do not pass for the user's own.
const LIBRARY: &str = "<library>/";

/// Without a root, only such an ending tells `model/net.py` from `model/conv.weight`.
const EXTENSIONS: &str = "py|pyc|pyx|ipynb|c|cc|cpp|cxx|h|hh|hpp|hxx|inl|inc|cu|cuh|hip|cl|f|f90|rs|go|jl|rg|lua|java|js|ts|sh|\
    so|dll|dylib|exe|co|hsaco|cubin|ptx|ll|mlir|hlo|json|jsonl|yaml|yml|toml|xml|txt|csv|tsv|log|html|css|db|sqlite|parquet|arrow|\
    tfrecord|pb|pt|pth|ckpt|safetensors|gguf|onnx|engine|bin|npy|npz|pkl|h5|hdf5|dat|jpg|jpeg|png|wav|mp4|tar|gz|zst|zip|spw|otf2";

/// Folders at the root that no scope of a model is named after.
#[rustfmt::skip]
const ROOTS: [&str; 22] = [
    "home", "Users", "root", "mnt", "media", "Volumes", "data", "scratch", "work", "workspace", "tmp", "var", "usr", "opt", "srv",
    "lustre", "gpfs", "nfs", "net", "global", "proj", "projects",
];

static PATH: LazyLock<Regex> = LazyLock::new(|| {
    let name = r#"[^\s/\\:*?"'`<>|=,;()\[\]{}]+"#;
    let word = r#"(?:[0-9]:[0-9]|[^ \n/\\:*?"<>|])+"#;
    let root = r"(?:~[A-Za-z0-9_]*|\.\.?|\$[A-Za-z_]+)?/+";
    // A folder may have spaces only where something else shows that the path goes on.
    let spaced = format!("{word}(?: {word}){{0,4}}");
    let forms = [
        r#"[A-Za-z][A-Za-z0-9+.-]*://[^\s"'`<>()]+"#.into(),
        format!(r"[A-Za-z0-9_.-]+@[A-Za-z0-9.-]+:~?/+(?:{word}/+)*(?:{name})?"),
        format!(r"(?:[A-Za-z]:[\\/]+|\\\\+)(?:{spaced}[\\/]+)*(?:{name})?"),
        format!(r"{root}(?:{spaced}/+)+{name}\.[A-Za-z](?:{name})?(?:/+(?:{name})?)*"),
        format!(r"/(?:{})/(?:{word}(?: {word})?/)+(?:{name})?$", ROOTS.join("|")),
        format!(r"{root}(?:{word}/+)*(?:{name})?"),
        format!(r"(?:{name}[\\/]+)+{name}\.(?i:{EXTENSIONS})(?-u:\b)"),
    ];
    // What stands before a path ends no name, unless it is an option such as `-I`, or an escape such as `\n`.
    let before = r"(?:^|\s)-[A-Za-z]|\\[nrt]|^|[^A-Za-z0-9_./\\)\]}>*~\x{80}-\x{10ffff}]";
    Regex::new(&format!("({before})({})", forms.join("|"))).expect("the pattern is valid")
});

static ESCAPED_SLASH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\+/").expect("the pattern is valid"));

/// With just the last name of each path or URL in it.
pub fn without_folders(text: &str) -> Cow<'_, str> {
    if !text.contains(['/', '\\']) {
        return text.into();
    }
    // JSON inside a text may have its slashes escaped.
    let plain = ESCAPED_SLASH.replace_all(text, "/");
    let short = PATH.replace_all(&plain, |found: &Captures| format!("{}{}", &found[1], last_name(&found[2])));
    if short == plain { text.into() } else { short.into_owned().into() }
}

/// Whether a name with dots ends as that of a file does.
pub fn is_file_name(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, last)| EXTENSIONS.split('|').any(|known| known == last))
}

fn last_name(path: &str) -> Cow<'_, str> {
    if let Some((scheme, address)) = path.split_once("://").filter(|(scheme, _)| scheme.len() > 1) {
        let place = address.split(['?', '#']).next().unwrap_or_default();
        return format!("{scheme}:{}", place.rsplit_once('/').map_or("", |(_, name)| name)).into();
    }
    let names = Vec::from_iter(path.split(['/', '\\']).filter(|name| !name.is_empty()));
    match names[..] {
        [] | [_] => path.into(),
        ["home" | "Users", _] | [_, "Users", _] if !path.contains('.') => "~".into(),
        _ if path.ends_with(['/', '\\']) => ".".into(),
        // ONNX calls a node `/encoder/layer.0/MatMul`.
        [first, .., last] if path.starts_with('/') && !ROOTS.contains(&first) && is_operator(last) => {
            path.into()
        }
        [.., last] if last.ends_with(".py") && is_library(path) => format!("{LIBRARY}{last}").into(),
        [.., last] => last.into(),
    }
}

/// One that is not listed passes for a file, which is the safer mistake.
fn is_operator(name: &str) -> bool {
    const OPERATORS: &str = "Abs Add And ArgMax Attention AveragePool BatchNormalization Cast Clip Concat Constant ConstantOfShape \
        Conv ConvTranspose Cos CumSum DequantizeLinear Div Dropout Einsum Equal Erf Exp Expand Flatten Gather GatherElements \
        GatherND Gelu Gemm GlobalAveragePool Greater GRU HardSigmoid HardSwish Identity InstanceNormalization LayerNormalization \
        LeakyRelu Less Log LogSoftmax LSTM MatMul Max MaxPool Min Mul Neg Not Pad Pow QuantizeLinear Range ReduceMax ReduceMean \
        ReduceSum Relu Reshape Resize ScatterND Shape Sigmoid Sin Slice Softmax Split Sqrt Squeeze Sub Tanh Tile TopK Transpose \
        Trilu Unsqueeze Where";
    OPERATORS.split(' ').any(|operator| name.split('_').next() == Some(operator))
}

/// PyTorch's handler for TensorBoard writes `HOST_PID.TIME.pt.trace.json`.
pub fn host_in_file_name(name: &str) -> Option<&str> {
    let (worker, _time) = name.split_once(".pt.trace.json")?.0.rsplit_once('.')?;
    let (host, pid) = worker.rsplit_once('_')?;
    pid.parse::<u32>().is_ok().then_some(host)
}

/// Whether a member of args with this key names a machine.
pub fn names_a_host(key: &str) -> bool {
    ["host", "hostname", "host_name", "host name", "host.name"]
        .iter()
        .any(|known| key.eq_ignore_ascii_case(known))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_lose_their_folders() {
        for (text, expected) in [
            ("/home/u/model.py(12): forward", "model.py(12): forward"),
            ("acme/nets/model.py(12): forward", "model.py(12): forward"),
            ("main (/home/u/My Project/run.py:3)", "main (run.py:3)"),
            (r"main (C:\Program Files (x86)\acme\run.py:3)", "main (run.py:3)"),
            (r"\\server\share\acme\weights", "weights"),
            ("D:/acme/a.bin", "a.bin"),
            ("torch/nn/modules/module.py(1501): _call_impl", "<library>/module.py(1501): _call_impl"),
            ("/env/lib/python3.12/site-packages/numpy/a.py(1): ones", "<library>/a.py(1): ones"),
            ("/build/a.hip:3 -> /opt/rocm/b.h:7", "a.hip:3 -> b.h:7"),
            ("/opt/acme/lib/libx.so.1(_Z1fv+0x1) [0x7f]", "libx.so.1(_Z1fv+0x1) [0x7f]"),
            ("cc -I/acme/include --out=../acme/build ~/acme/x", "cc -Iinclude --out=build x"),
            ("/acme/bin:/acme/v1.x/sbin", "bin:sbin"),
            ("/acme/lr=0.1/2025-01-01T10:00:00/x.pt", "x.pt"),
            ("/home/Some User/Data", "Data"),
            ("cd /home/user", "cd ~"),
            ("/acme/runs/", "."),
            (r#"{"file": "\/home\/acme\/m.py"}"#, r#"{"file": "m.py"}"#),
            (r"Traceback:\n/home/acme/x\n\t/acme/y", r"Traceback:\nx\n\ty"),
            ("scp user@login.example.com:/acme/x.py .", "scp x.py ."),
            ("/acme/Project", "Project"),
            ("/acme/a.so(f)\n/acme/b.so(g)", "a.so(f)\nb.so(g)"),
            ("tcp://node7:29500 s3://acme/a/b.tar?key=1", "tcp: s3:b.tar"),
        ] {
            assert_eq!(without_folders(text), expected);
            assert_eq!(without_folders(expected), expected);
        }
    }

    #[test]
    fn names_with_a_slash_stay_whole() {
        for name in [
            "model/layer1/MatMul",
            "/encoder/layer.0/attention/MatMul_1",
            "model/dense/conv.weight:0",
            "jit(step)/jit(main)/while/body/dot_general",
            "/job:localhost/replica:0/task:0/device:GPU:0",
            "GB/s",
            "read / write",
            "gpu/0",
            "operator/(float, float)",
            "s_nop 0 // no wait",
        ] {
            assert_eq!(without_folders(name), name);
        }
    }
}
