//! Findings on the host that need no more than their pieces: input, allocation, copies and hot spots.

use rustc_hash::FxHashSet;

use super::case::{Case, short_title};
use super::commands::flag;
use super::result::Finding;
use super::topics::Tally;
use crate::analysis::path::NameId;
use crate::meaning::{Missing, Profiler};
use crate::state::{Input, Kind, Role, SpanRef};
use crate::units::{bytes, counted};

pub fn input(case: &Case, tally: &Tally) -> Finding {
    let mut finding = tally.finding(case, "input");
    let loaders = tally.example().into_iter().flat_map(|SpanRef { part, span }| {
        let origins = case.origins(part);
        origins.stack(span).filter_map(move |caller| {
            Some((origins.part.meaning_of(caller).input?, origins.part.name_of(caller)))
        })
    });
    let loaders = Vec::from_iter(loaders);
    let has_workers = loaders.iter().any(|&(input, _)| input == Input::FromWorkers);
    let outermost = loaders.last().map(|&(_, name)| name.to_owned());
    finding.names.extend(outermost.filter(|name| !finding.names.contains(name)));
    let profiler = case.parts().first().map_or(Profiler::Other, |part| Profiler::of(&part.header));
    let (message, advice) = match has_workers {
        true => profiler.words_for_slow_loader(),
        false => (
            "Reading and preparing input takes",
            "Do it ahead in worker processes, cache the result, or make it cheaper.",
        ),
    };
    Finding {
        message: format!("{message} {}.", case.amount(tally.time)),
        assumption: "if input were always ready".into(),
        evidence: vec![case.leading("Most of it", &tally.names())],
        advice: advice.into(),
        next: case.commands.of("critical-path", ""),
        ..finding
    }
}

fn longest_at(case: &Case, tally: &Tally) -> Option<String> {
    let stack = Some(case.stack_text(tally.example()?)).filter(|text| text.contains(" > "))?;
    Some(format!("The longest is {stack}"))
}

pub fn allocation(case: &Case, tally: &Tally) -> Finding {
    let place = if case.steady.is_some() { " inside steps" } else { "" };
    let finding = Finding {
        message: format!("Allocating and freeing memory{place} takes {}.", case.amount(tally.time)),
        evidence: [case.leading("Most of it", &tally.names())]
            .into_iter()
            .chain(longest_at(case, tally))
            .collect(),
        advice: "Keep buffers and use them again, or use a caching allocator, and keep shapes fixed.".into(),
        next: case.commands.of("summarize", " --kind api"),
        ..tally.finding(case, "allocation")
    };
    let longest = finding.end_ns - finding.start_ns;
    if !case.has_start_up() || longest < tally.time / 2 {
        return finding;
    }
    let advice = format!(
        "One call alone takes {}. A program's first call starts the driver, which cannot be avoided.",
        case.time(longest)
    );
    Finding { advice, gain_low_ns: Some(0), ..finding }
}

pub fn compilation(case: &Case, tally: &Tally) -> Finding {
    let (place, advice) = match case.steady.as_ref().is_some_and(|steady| steady.summary.count > 1) {
        true => (
            " inside steps",
            "Keep the shapes and the static arguments the same, so that a program is compiled once.",
        ),
        false => ("", "Call each function once before the recording, or keep compiled programs in a cache."),
    };
    Finding {
        message: format!("Compiling{place} takes {}.", case.amount(tally.time)),
        evidence: Vec::from_iter(longest_at(case, tally)),
        advice: advice.into(),
        next: case.commands.summarize_by("stack"),
        ..tally.finding(case, "compilation")
    }
}

/// `pageable` has the copies and their calls.
pub fn pageable_copies(case: &Case, tally: &Tally, pageable: &FxHashSet<SpanRef>) -> Finding {
    let copies = pageable.iter().map(|span| span.in_parts(case.parts()));
    let copies = copies.filter(|&(part, span)| part.kind_of(span) == Kind::Copy && case.includes(part, span));
    let sizes = Vec::from_iter(copies.map(|(part, copy)| part.spans.bytes[copy]));
    let size = Some(sizes.iter().copied().fold(0, u64::saturating_add)).filter(|&size| size > 0);
    let volume =
        size.map(|size| format!("They move {} in {}.", bytes(size), counted(sizes.len() as u64, "call")));
    Finding {
        message: format!("Copies from or to pageable memory take {}.", case.amount(tally.time)),
        assumption: "if other work hid them".into(),
        evidence: volume.into_iter().chain(longest_at(case, tally)).collect(),
        advice: "Pin the host's buffers, and copy asynchronously on a stream of their own.".into(),
        next: case.commands.of("summarize", " --kind copy"),
        ..tally.finding(case, "pageable-copies")
    }
}

pub fn copies(case: &Case, tally: &Tally) -> Finding {
    let advice = match case.has_tasks() {
        true => "Map tasks to where their data is, and keep instances so that they are not copied again.",
        false => "Copy less, or overlap the copies with kernels on another stream.",
    };
    Finding {
        message: format!("Copies that nothing hides take {}.", case.amount(tally.time)),
        assumption: "if other work hid them".into(),
        evidence: vec![case.leading("Most of it", &tally.names())],
        advice: advice.into(),
        next: case.commands.of("summarize", " --kind copy"),
        ..tally.finding(case, "copies")
    }
}

pub fn hot_spot(case: &Case, tally: &Tally, name: NameId) -> Finding {
    let row = &case.study.path.names[name];
    // A range is the user's own name for its place.
    let place = longest_at(case, tally).filter(|_| row.kind != Some(Kind::Range));
    Finding {
        message: format!(
            "{} takes {} of the path, without what it calls.",
            case.title(name),
            case.amount(tally.time)
        ),
        evidence: Vec::from_iter(place),
        advice: "That need be no fault, but it is where faster code or fewer calls would pay.".into(),
        next: case.commands.of("critical-path", &flag("--what-if", &format!("{}=0.5", row.name))),
        ..tally.finding(case, "hot-spot")
    }
}

pub fn untraced(case: &Case, tally: &Tally) -> Finding {
    let profiler = case.parts().first().map_or(Profiler::Other, |part| Profiler::of(&part.header));
    let next = tally.example().filter(|span| case.parts()[span.part].role_of(span.span) != Role::Step);
    let place = next.map(|span| short_title(case.origins(span.part), span.span));
    Finding {
        message: format!("Code that no span describes takes {}.", case.amount(tally.time)),
        evidence: Vec::from_iter(place.map(|name| format!("Its longest stretch is just before {name}."))),
        advice: profiler.advise("Put ranges around it to see what it is", Missing::Sources) + ".",
        next: case.commands.of("critical-path", ""),
        ..tally.finding(case, "untraced-code")
    }
}
