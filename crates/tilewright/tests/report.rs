//! The report in headless Chromium, under a real pointer and keyboard.

mod common;

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use common::{data, scratch, succeed};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Only a browser that hangs takes this long to answer.
const PATIENCE: Duration = Duration::from_secs(300);

/// A report open in Chromium, which speaks its DevTools protocol over a pipe. `CHROMIUM` names another browser.
struct Page {
    browser: Child,
    answers: Receiver<Value>,
    session: Value,
    calls: u64,
    events: Vec<Value>,
    _folder: TempDir,
}

impl Page {
    fn report(file: &Path, options: &str) -> Page {
        let folder = tempfile::tempdir().unwrap();
        let html = folder.path().join("report.html");
        succeed(
            &format!(
                "report -o {} {options}",
                shlex::try_quote(html.to_str().unwrap()).unwrap()
            ),
            file,
        );
        let mut command = Command::new("sh");
        command.args([
            "-c",
            r#"exec "${CHROMIUM:-chromium}" "$@" 3<&0 4>&1 </dev/null >/dev/null"#,
            "sh",
        ]);
        command.args([
            "--headless",
            "--remote-debugging-pipe",
            "--window-size=1200,1000",
            "--disable-gpu",
            "--disable-quic",
        ]);
        command.args([
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
        ]);
        command.arg(format!(
            "--user-data-dir={}",
            folder.path().join("profile").display()
        ));
        // Chromium's sandbox does not start as root.
        command.args((html.metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
        let mut browser = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let (sender, answers) = mpsc::channel();
        let output = BufReader::new(browser.stdout.take().unwrap());
        let mut messages = output
            .split(0)
            .map_while(|message| serde_json::from_slice(&message.ok()?).ok());
        std::thread::spawn(move || messages.try_for_each(|message| sender.send(message)));
        let mut page = Page {
            browser,
            answers,
            session: Value::Null,
            calls: 0,
            events: Vec::new(),
            _folder: folder,
        };
        let target =
            page.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        page.session = page.call(
            "Target.attachToTarget",
            json!({"targetId": target, "flatten": true}),
        )["sessionId"]
            .take();
        for domain in ["Page", "Runtime", "Network", "Log"] {
            page.call(&format!("{domain}.enable"), json!({}));
        }
        page.events.clear();
        page.call(
            "Page.navigate",
            json!({"url": format!("file://{}", html.display())}),
        );
        while page.seen("Page.loadEventFired").is_empty() {
            let event = page.receive();
            page.events.push(event);
        }
        page
    }

    fn receive(&self) -> Value {
        self.answers
            .recv_timeout(PATIENCE)
            .expect("Chromium does not answer: is it installed?")
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.calls += 1;
        let mut call = json!({"id": self.calls, "method": method, "params": parameters});
        if !self.session.is_null() {
            call["sessionId"] = self.session.clone();
        }
        write!(self.browser.stdin.as_ref().unwrap(), "{call}\0")
            .expect("Chromium does not run: is it installed?");
        loop {
            let mut message = self.receive();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    fn seen(&self, method: &str) -> Vec<&Value> {
        self.events
            .iter()
            .filter(|event| event["method"] == method)
            .collect()
    }

    fn evaluate(&mut self, script: &str) -> Value {
        let parameters = json!({"expression": script, "returnByValue": true, "awaitPromise": true});
        let mut answer = self.call("Runtime.evaluate", parameters);
        assert!(answer["exceptionDetails"].is_null(), "{script}: {answer}");
        answer["result"]["value"].take()
    }

    /// A property of each element that matches and is on display.
    fn each(&mut self, selector: &str, property: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let script =
            format!("{all}.filter(it => !it.closest('[hidden]')).map(it => String({property}))");
        serde_json::from_value(self.evaluate(&script)).unwrap()
    }

    fn texts(&mut self, selector: &str) -> Vec<String> {
        self.each(selector, "it.textContent")
    }

    fn mouse(&mut self, selector: &str, actions: &[&str]) {
        let script = format!(
            "{{ const it = document.querySelector({}); it.scrollIntoView({{ block: 'center' }});
                const box = it.getBoundingClientRect(); [box.x + box.width / 2, box.y + box.height / 2] }}",
            json!(selector)
        );
        let centre = self.evaluate(&script);
        for action in actions {
            let button = if *action == "mouseMoved" {
                "none"
            } else {
                "left"
            };
            let event = json!({"type": action, "x": centre[0], "y": centre[1], "button": button, "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    fn hover(&mut self, instance: &str) {
        self.mouse(
            &format!("figure:not([hidden]) [data-name='{instance}']"),
            &["mouseMoved"],
        );
    }

    fn click(&mut self, selector: &str) {
        self.mouse(selector, &["mouseMoved", "mousePressed", "mouseReleased"]);
    }

    fn press_right(&mut self, selector: &str) {
        self.evaluate(&format!(
            "document.querySelector({}).focus()",
            json!(selector)
        ));
        for action in ["rawKeyDown", "keyUp"] {
            self.call(
                "Input.dispatchKeyEvent",
                json!({"type": action, "key": "ArrowRight", "windowsVirtualKeyCode": 39}),
            );
        }
    }

    /// No script failed, nothing was blocked, and nothing but the page was loaded.
    fn assert_quiet(&self) {
        for method in ["Runtime.exceptionThrown", "Log.entryAdded"] {
            assert!(self.seen(method).is_empty(), "{:?}", self.seen(method));
        }
        assert_eq!(self.seen("Network.requestWillBeSent").len(), 1);
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        // Chromium ends when its pipe closes.
        drop(self.browser.stdin.take());
        if std::iter::repeat_with(|| self.answers.recv_timeout(PATIENCE)).find_map(Result::err)
            == Some(mpsc::RecvTimeoutError::Timeout)
        {
            self.browser.kill().ok();
        }
        self.browser.wait().ok();
    }
}

const SWEEP: &str = "void sweep(int steps, int n, double A[n]) {
#pragma scop
  for (int t = 0; t < steps; t++)
    for (int i = 1; i < n - 1; i++)
      A[i] = A[i - 1] + A[i + 1];
#pragma endscop
}
";

#[test]
fn the_pointer_the_switch_and_the_slider_work() {
    let file = scratch("sweep.c", SWEEP);
    let mut page = Page::report(
        &file.path,
        "--tile-size 2,4 --param steps=4 --param n=12 --ranks 3",
    );
    assert_eq!(page.texts(".explorer .instance").len(), 40);
    assert_eq!(
        page.each("[name=level], [name=play]", "it.disabled"),
        ["true", "true"]
    );

    page.hover("S0[1, 3]");
    assert_eq!(
        page.texts("aside h3, aside dt, aside dd"),
        ["S0[1, 3]", "tile", "0,0", "rank", "0"]
    );
    assert_eq!(
        page.texts("aside .before li"),
        ["S0[0, 3]", "S0[0, 4] (illegal)", "S0[1, 2]"]
    );
    assert_eq!(
        page.texts("aside .after li"),
        ["S0[1, 4]", "S0[2, 2]", "S0[2, 3]"]
    );
    assert_eq!(
        [".overlay path", ".overlay .illegal"].map(|arrows| page.texts(arrows).len()),
        [6, 1]
    );
    page.hover("S0[2, 9]");
    assert_eq!(page.texts("aside dd"), ["1,2", "2"]);

    page.click(".switch label:nth-child(2)");
    assert_eq!(
        page.each(".explorer .moved", "it.dataset.name"),
        ["S0[1, 3]", "S0[1, 7]", "S0[3, 3]", "S0[3, 7]"]
    );
    page.hover("S0[1, 3]");
    assert_eq!(
        page.texts("aside dt, aside dd"),
        [
            "tile",
            "0,1",
            "moved from",
            "0,0",
            "level",
            "1",
            "rank",
            "0"
        ]
    );
    assert!(page.texts(".explorer .illegal").is_empty());

    let tiles = |page: &mut Page, state: &str| {
        page.each(&format!(".tile.{state}"), "it.dataset.tile")
            .join(" ")
    };
    for running in ["0,0", "0,1", "0,2 1,0"] {
        page.press_right("[name=level]");
        assert_eq!(tiles(&mut page, "running"), running);
    }
    assert_eq!(
        [tiles(&mut page, "done"), tiles(&mut page, "waiting")],
        ["0,0 0,1", "1,1 1,2"]
    );
    assert_eq!(
        page.each(".tile.waiting", "getComputedStyle(it).opacity < 0.5"),
        ["true", "true"]
    );

    page.click("[name=play]");
    page.evaluate(
        "new Promise(done => setInterval(() => document.forms[0].play.textContent === 'Play' && done(), 50))",
    );
    assert_eq!(
        [tiles(&mut page, "running"), tiles(&mut page, "waiting")],
        ["1,2", ""]
    );

    page.click(".switch label:nth-child(1)");
    assert!(page.texts(".explorer .moved").is_empty());
    page.assert_quiet();
}

#[test]
fn the_page_says_what_the_other_commands_say() {
    let file = data("kernels/gauss_seidel.c");
    let mut page = Page::report(&file, "");
    let explained = common::json("explain", &file);
    let strings = |list: &Value, key: &str| -> Vec<String> {
        list.as_array()
            .unwrap()
            .iter()
            .map(|it| it.get(key).unwrap_or(it).as_str().unwrap().to_owned())
            .collect()
    };
    let region = &explained["regions"][0];
    assert_eq!(
        page.texts("#source pre"),
        [std::fs::read_to_string(&file).unwrap()]
    );
    assert_eq!(
        page.texts("#dependences-1 table:last-child code"),
        strings(&region["dependences"], "relation")
    );
    assert!(
        page.texts("#schedule-1 li")
            .starts_with(&strings(&region["reasons"], ""))
    );
    assert_eq!(
        page.texts("#schedule-1 strong"),
        [region["method"].as_str().unwrap()]
    );
    let exchanges = &common::json("comm", &file)["regions"][0]["exchanges"];
    let sets = itertools::interleave(strings(exchanges, "send"), strings(exchanges, "receive"));
    assert_eq!(page.texts("pre.set"), sets.collect::<Vec<_>>());
    assert_eq!(
        page.texts("#code pre"),
        [succeed("compile", &file).trim_end_matches('\n')]
    );
    let pictures = page.each("section:has(svg)", "it.id");
    assert_eq!(
        pictures,
        ["tiles-1", "schedule-1", "graph-1", "ranks-1", "messages"]
    );
    assert_eq!(
        page.each("nav a", "document.querySelector(it.hash) !== null"),
        ["true"; 8]
    );
    page.assert_quiet();
}

#[test]
fn markup_in_the_file_and_its_name_stays_text() {
    let comment = "/* </pre></script><b id=\"made\">&amp; <!-- */\n";
    let file = scratch(
        "<i id=made>\"'.c",
        format!("\u{feff}{comment}{SWEEP}").replace('\n', "\r\n"),
    );
    let mut page = Page::report(&file.path, "");
    assert_eq!(page.texts("h1"), ["<i id=made>\"'.c"]);
    assert_eq!(page.texts("#source pre"), [format!("{comment}{SWEEP}")]);
    assert!(page.texts("#made").is_empty() && page.texts("#code pre")[0].contains(comment));
    page.hover("S0[0, 1]");
    assert_eq!(page.texts("aside h3"), ["S0[0, 1]"]);
    page.assert_quiet();
}

#[test]
fn each_region_has_controls_of_its_own() {
    let file = scratch(
        "two.c",
        format!("{SWEEP}{}", SWEEP.replace("sweep", "again")),
    );
    let mut page = Page::report(&file.path, "");
    page.click("#tiles-2 .switch label:nth-child(2)");
    assert!(page.texts("#tiles-1 .moved").is_empty() && !page.texts("#tiles-2 .moved").is_empty());
    page.assert_quiet();
}

#[test]
fn a_nest_too_large_for_points_is_explored_in_a_plane() {
    let mut page = Page::report(&data("datasets/matmul.toml"), "");
    assert_eq!(page.texts(".explorer .instance").len(), 24 * 24);
    page.hover("S0[13, 0, 7]");
    assert_eq!(
        page.texts("aside dd, aside li"),
        ["2,0,1", "1", "2", "S0[13, 0, 6]", "S0[13, 0, 8]"]
    );
}

#[test]
fn what_cannot_be_made_gives_way_to_the_reason() {
    let output = scratch("out.html", "as it was");
    let command = format!("report -o {}", output.path.display());
    assert!(
        common::refusal(&command, &data("datasets/out_of_bounds.toml"))
            .contains("outside the array")
    );
    assert!(
        common::refusal(&format!("{command} --axes z"), &data("tiles/backward.toml"))
            .contains("no iterator named")
    );
    assert_eq!(std::fs::read_to_string(&output.path).unwrap(), "as it was");

    let result = common::tilewright(&command, &data("tiles/backward.toml"));
    assert!(
        result.status.success()
            && common::text(&result.stderr).contains("the report lacks the code")
    );
    let html = std::fs::read_to_string(&output.path).unwrap();
    assert!(
        html.contains(r#"<h2>Generated code</h2><pre class="missing">"#)
            && html.contains(r#"data-name="S[3, 3]""#)
    );
}
