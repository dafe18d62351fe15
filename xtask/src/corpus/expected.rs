//! Tables of questions, and of the values that their answers must have.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::Checks;
use crate::workshop::Workshop;

/// An input, a question, and the values at some places in its answer. In a place, `rows/NAME` is the row of that name,
/// `notes/CODE` that note, and `#` the length of a list.
pub type Case = (&'static str, &'static str, Vec<(&'static str, Value)>);

pub fn micros(time: i64) -> Value {
    json!(time * 1000)
}

/// Any number from `least` to `most`.
pub fn between(least: f64, most: f64) -> Value {
    json!({"least": least, "most": most})
}

/// Milliseconds that are known to within `leeway`.
pub fn millis(time: f64, leeway: f64) -> Value {
    between((time - leeway) * 1e6, (time + leeway) * 1e6)
}

/// The inputs are in `folder`, below the corpus.
pub fn add_checks<'a>(
    workshop: &'a Workshop,
    title: &str,
    folder: &str,
    cases: Vec<Case>,
    checks: &mut Checks<'a>,
) {
    for (input, question, expected) in cases {
        let path = format!("{folder}/{input}");
        checks.add(format!("{title}/{input}: {question}"), move || {
            let answer = ask(workshop, &path, question)?;
            for (place, value) in &expected {
                let found = place.split('/').fold(answer.clone(), step_into);
                let is_right = match value["least"].as_f64().zip(value["most"].as_f64()) {
                    Some((least, most)) => {
                        found.as_f64().is_some_and(|found| (least..=most).contains(&found))
                    }
                    None => found == *value,
                };
                ensure!(is_right, "{place} is {found}, not {value}");
            }
            Ok(expected.len())
        });
    }
}

pub fn ask(workshop: &Workshop, input: &str, question: &str) -> Result<Value> {
    let words = Vec::from_iter(question.split(' '));
    workshop.ask(words[0], &[workshop.corpus(input)], &words[1..])
}

fn step_into(value: Value, step: &str) -> Value {
    match (&value, step.parse::<usize>()) {
        (Value::Array(items), _) if step == "#" => json!(items.len()),
        (Value::Array(_), Ok(index)) => value[index].clone(),
        (Value::Array(items), Err(_)) => items
            .iter()
            .find(|item| item["name"] == step || item["code"] == step)
            .cloned()
            .unwrap_or_default(),
        _ => value[step].clone(),
    }
}
