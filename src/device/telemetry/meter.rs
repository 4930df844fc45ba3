//! Power from a user's command: a BMC, a PDU, or anything else that prints watts.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use crate::base::os;
use crate::base::units::{Seconds, Watts};
use crate::domain::record::secrets;

pub const TIMEOUT: Seconds = Seconds(10.0);
const MOST_OUTPUT: u64 = 64 << 10;
/// More than a hall draws, so a figure beyond it is in some other unit.
const MOST_POWER: Watts = Watts(1e8);

/// Runs `command` in a shell. It is ended at the time-out, or as soon as `give_up` says so.
/// An error repeats nothing of the command, which may hold a password.
pub fn read(command: &str, timeout: Seconds, give_up: &dyn Fn() -> bool) -> Result<Watts, String> {
    run(command, timeout, give_up)
        .map_err(|problem| secrets::without_command(&problem, &with_variables(command)))
}

/// The command, and after it the value of each variable that it names.
fn with_variables(command: &str) -> String {
    let words = command.split(|mark: char| !mark.is_ascii_alphanumeric() && mark != '_');
    let values = words.filter_map(|name| std::env::var(name).ok());
    values.fold(command.to_owned(), |text, value| format!("{text} {value}"))
}

fn run(command: &str, timeout: Seconds, give_up: &dyn Fn() -> bool) -> Result<Watts, String> {
    let mut shell = Command::new("sh");
    // Ctrl-C at the terminal then does not reach it.
    shell
        .process_group(0)
        .args(["-c", command])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = shell.spawn().map_err(|error| format!("cannot start a shell: {error}"))?;
    let (output, errors) = (collect(child.stdout.take()), collect(child.stderr.take()));
    let started = Instant::now();
    let status = loop {
        match child.try_wait() {
            Ok(None) if started.elapsed() < timeout.duration() && !give_up() => {
                std::thread::sleep(Duration::from_millis(5))
            }
            status => break status.ok().flatten(),
        }
    };
    let text =
        |pipe: mpsc::Receiver<String>| pipe.recv_timeout(Duration::from_millis(500)).unwrap_or_default();
    let Some(status) = status else {
        // The whole pipeline, not only the shell.
        let _ = os::kill_process_group(&mut child);
        // One that runs as another user, or is stuck in a driver, may not die at once.
        let _ = std::thread::Builder::new().spawn(move || child.wait());
        return Err(format!("it did not finish within {timeout}"));
    };
    if !status.success() {
        return Err(format!("it ended with {status}: {}", excerpt(&text(errors))));
    }
    parse(&text(output))
}

fn collect(pipe: Option<impl Read + Send + 'static>) -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    let _ = std::thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        let _ = pipe.map(|pipe| pipe.take(MOST_OUTPUT).read_to_end(&mut bytes));
        sender.send(String::from_utf8_lossy(&bytes).into_owned())
    });
    receiver
}

fn excerpt(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    format!("{:?}", line.chars().take(120).collect::<String>())
}

/// DCMI's report, or one figure with an optional label and unit.
pub fn parse(output: &str) -> Result<Watts, String> {
    let lines: Vec<&str> = output
        .trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect();
    let starting = |labels: &[&str]| {
        lines.iter().find(|line| labels.iter().any(|label| line.to_lowercase().starts_with(label)))
    };
    if starting(&["power reading state"]).is_some_and(|state| state.contains("deactivated")) {
        return Err("the BMC says that its power reading is deactivated".into());
    }
    let line = match (starting(&["instantaneous power reading", "current power"]), &lines[..]) {
        (Some(line), _) | (None, [line]) => line,
        (None, []) => return Err("it printed nothing".into()),
        (None, _) => {
            return Err(format!(
                "it printed {} lines, and must print one figure: {}",
                lines.len(),
                excerpt(output)
            ));
        }
    };
    let figure = line.rsplit([':', '=']).next().unwrap_or(line).trim_matches([' ', '\t', '"']);
    let with_unit = if figure.ends_with(|last: char| last.is_ascii_digit()) {
        format!("{figure} W")
    } else {
        figure.to_owned()
    };
    // Quantities take `mW` for megawatts, which no meter means.
    let power = match with_unit.strip_suffix("mW") {
        Some(milliwatts) => format!("{milliwatts} W").parse::<Watts>().map(|power| power * 1e-3),
        None => with_unit.parse(),
    };
    match power.map_err(|error| error.to_string())? {
        Watts(0.0) => Err("it printed zero, which is no reading".into()),
        power if power > MOST_POWER => Err(format!("it printed {power}, which no rack draws")),
        power => Ok(power),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn meters_are_read_as_they_print() {
        let dcmi = "\n    Instantaneous power reading:      5120 Watts\n    Minimum during sampling period:   8 Watts\n    \
                    IPMI timestamp:  Thu Jan  1 00:12:44 2026\n    Power reading state is:   activated\n\n";
        for output in
            [dcmi, "5120\n", "5.12 kW\r\n", "\"5120\"", "PDU-MIB::power.1 = Gauge32: 5120", "5120000 mW"]
        {
            assert_eq!(parse(output), Ok(Watts(5120.0)), "{output}");
        }
        assert!(parse(&dcmi.replace("activated", "deactivated")).unwrap_err().contains("deactivated"));
    }

    #[test]
    fn what_is_not_one_reading_is_refused() {
        for (output, problem) in [
            ("", "nothing"),
            ("0", "zero"),
            ("null", "number"),
            ("410\n395", "2 lines"),
            ("5,120", "could mean"),
        ] {
            assert!(parse(output).unwrap_err().contains(problem), "{output}");
        }
    }

    #[test]
    fn a_command_that_fails_or_hangs_says_so() {
        assert_eq!(read("echo 42", TIMEOUT, &|| false), Ok(Watts(42.0)));
        assert!(read("echo 42; echo no BMC >&2; exit 1", TIMEOUT, &|| false).unwrap_err().contains("no BMC"));
        assert!(read("sleep 600 | cat", Seconds(0.05), &|| false).unwrap_err().contains("did not finish"));
    }

    #[test]
    fn an_error_keeps_the_meters_reason_and_nothing_of_the_command() {
        let home = env!("CARGO_MANIFEST_DIR");
        for (command, secret, kept) in [
            ("set -x; false -U admin -P hunter2", "hunter", "exit status: 1"),
            ("set -x; false -Phunter2", "hunter", "exit status: 1"),
            ("set -x; false -P pw1", "pw1", "exit status: 1"),
            ("set -x; false -P \"$CARGO_MANIFEST_DIR\"", home, "exit status: 1"),
            ("hunter2-tool", "hunter", "not found"),
            ("echo hunter2", "hunter", "is not a power"),
            ("echo hunter2; echo hunter2", "hunter", "2 lines"),
        ] {
            let problem = read(command, TIMEOUT, &|| false).unwrap_err();
            assert!(!problem.contains(secret) && problem.contains(kept), "{problem}");
        }
    }
}
