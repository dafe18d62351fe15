//! The names of a span's callers and its own. Stacks share their callers, so a tree takes memory by the node.

use std::cmp::Ordering;
use std::fmt::{self, Debug, Display};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_128;

/// It stands for its text, the names joined by semicolons: it is written, compared and ordered as that.
#[derive(Clone)]
pub struct Stack(Arc<Frame>);

struct Frame {
    caller: Option<Stack>,
    /// One name, or in a stack that was made from its text, all of them.
    text: Arc<str>,
    whole_len: usize,
    digest: Digest,
}

/// Stands for a stack's text, whichever way that is divided among frames.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Digest([u64; 2]);

impl Digest {
    /// That of this stack when it calls `text`.
    pub fn calling(self, text: &str) -> Digest {
        text.split(';').fold(self, |Digest(above), name| {
            let own: [u64; 2] = bytemuck::cast(xxh3_128(name.as_bytes()));
            Digest(bytemuck::cast(xxh3_128(bytemuck::bytes_of(&[above, own]))))
        })
    }
}

impl Stack {
    pub fn new(caller: Option<&Stack>, text: impl Into<Arc<str>>) -> Stack {
        let text = text.into();
        Stack(Arc::new(Frame {
            caller: caller.cloned(),
            whole_len: caller.map_or(0, |caller| caller.text_len() + 1) + text.len(),
            digest: caller.map_or(Digest::default(), Stack::digest).calling(&text),
            text,
        }))
    }

    pub fn text_len(&self) -> usize {
        self.0.whole_len
    }

    pub fn digest(&self) -> Digest {
        self.0.digest
    }

    /// The stack of the nearest caller that passes a test, and the names after it, from the outermost to `own_name`, which
    /// this stack ends with and which is left out.
    pub fn split_at_caller(
        &self,
        own_name: &str,
        passes: impl Fn(Digest) -> bool,
    ) -> (Option<Digest>, Vec<&str>) {
        let mut between = Vec::new();
        let mut text = self.0.text.strip_suffix(own_name).and_then(|callers| callers.strip_suffix(';'));
        let mut above = self.0.caller.as_ref();
        loop {
            let names = text.into_iter().flat_map(|text| text.split(';'));
            let stacks = names.scan(above.map_or(Digest::default(), Stack::digest), |digest, name| {
                *digest = digest.calling(name);
                Some((*digest, name))
            });
            let mut found = None;
            for (digest, name) in Vec::from_iter(stacks).into_iter().rev() {
                if passes(digest) {
                    found = Some(digest);
                    break;
                }
                between.push(name);
            }
            match above.filter(|_| found.is_none()) {
                Some(Stack(frame)) => (text, above) = (Some(&*frame.text), frame.caller.as_ref()),
                None => {
                    between.reverse();
                    return (found, between);
                }
            }
        }
    }
}

impl Display for Stack {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(caller) = &self.0.caller {
            Display::fmt(caller, f)?;
            f.write_str(";")?;
        }
        f.write_str(&self.0.text)
    }
}

impl Debug for Stack {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl PartialEq for Stack {
    fn eq(&self, other: &Stack) -> bool {
        self.digest() == other.digest()
    }
}

impl Eq for Stack {}

impl Hash for Stack {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.digest().hash(hasher);
    }
}

impl Ord for Stack {
    fn cmp(&self, other: &Stack) -> Ordering {
        // Only what follows the callers that the two share is looked at.
        let mut rests = [Some(self), Some(other)];
        let mut first_names = [""; 2];
        while rests[0] != rests[1] {
            let longer = usize::from(rests[0].map(Stack::text_len) < rests[1].map(Stack::text_len));
            let Some(Stack(frame)) = rests[longer] else { break };
            first_names[longer] = &frame.text;
            rests[longer] = frame.caller.as_ref();
        }
        let [own_name, other_name] = first_names.map(str::bytes);
        if let Some((own, other)) = own_name.zip(other_name).find(|(own, other)| own != other) {
            return own.cmp(&other);
        }
        let [own, other] = [self, other].map(|stack| {
            let frames = std::iter::successors(Some(stack), |stack| stack.0.caller.as_ref());
            let tail = Vec::from_iter(frames.take_while(|&stack| Some(stack) != rests[0]));
            tail.into_iter().rev().flat_map(|stack| [b';'].into_iter().chain(stack.0.text.bytes()))
        });
        own.cmp(other)
    }
}

impl PartialOrd for Stack {
    fn partial_cmp(&self, other: &Stack) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Serialize for Stack {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Stack {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Stack, D::Error> {
        Ok(Stack::new(None, String::deserialize(deserializer)?))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn stack_of(names: &[String]) -> Stack {
        names.iter().fold(None, |caller, name| Some(Stack::new(caller.as_ref(), &**name))).unwrap()
    }

    fn names() -> impl Strategy<Value = Vec<String>> {
        prop::collection::vec("[a;!]{0,2}", 1..5)
    }

    proptest! {
        #[test]
        fn stacks_compare_as_their_texts_do(a in names(), b in names()) {
            let [a_text, b_text] = [&a, &b].map(|names| names.join(";"));
            prop_assert_eq!(stack_of(&a).to_string(), a_text.clone());
            prop_assert_eq!(stack_of(&a).text_len(), a_text.len());
            for other in [stack_of(&b), Stack::new(None, &*b_text)] {
                prop_assert_eq!(stack_of(&a).cmp(&other), a_text.cmp(&b_text));
                prop_assert_eq!(stack_of(&a) == other, a_text == b_text);
            }
        }

        #[test]
        fn the_nearest_known_caller_is_found_however_the_stack_was_made(known in names(), hidden in names(), own in "[a;]{0,2}") {
            let all = [known.clone(), hidden.clone(), vec![own.clone()]].concat();
            let (digest, hidden) = (stack_of(&known).digest(), hidden.join(";"));
            for stack in [stack_of(&all), Stack::new(None, all.join(";"))] {
                let (found, between) = stack.split_at_caller(&own, |other| other == digest);
                prop_assert!(found == Some(digest) && between.join(";") == hidden);
            }
        }
    }
}
