//! Chromium, driven through its DevTools protocol.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use itertools::Itertools;
use serde_json::{Value, json};
use tempfile::TempDir;
use tilewright_judge::programs::execute;

use crate::common::succeed;

/// A desktop's window and a telephone's.
pub const WIDTHS: [u32; 2] = [1440, 400];
/// Only a browser that hangs takes this long to answer.
const PATIENCE: Duration = Duration::from_secs(300);

/// A report open in Chromium, which speaks its DevTools protocol over a pipe. `CHROMIUM` names another browser.
pub struct Page {
    browser: Child,
    answers: Receiver<Value>,
    session: Value,
    calls: u64,
    events: Vec<Value>,
    folder: TempDir,
    /// How often it has been opened.
    loads: usize,
    width: u32,
}

impl Page {
    pub fn report(file: &Path, options: &str) -> Page {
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
            folder,
            loads: 0,
            width: 0,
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
        let downloads = page.folder.path().join("downloads");
        page.call(
            "Browser.setDownloadBehavior",
            json!({"behavior": "allowAndName", "downloadPath": downloads, "eventsEnabled": true}),
        );
        page
    }

    /// Loads the page anew, in a window of this width and with this after the `#` of its address.
    pub fn open(&mut self, width: u32, address: &str) {
        self.width = width;
        self.loads += 1;
        let metrics =
            json!({"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", metrics);
        // An address that differs only after its `#` would not load anything.
        let url = format!(
            "file://{}/report.html?{}#{address}",
            self.folder.path().display(),
            self.loads
        );
        self.await_event(
            "Page.loadEventFired",
            |_| true,
            |page| {
                page.call("Page.navigate", json!({"url": url}));
            },
        );
        self.assert_fits();
    }

    /// Acts, and waits for an event that follows from that.
    fn await_event(
        &mut self,
        method: &str,
        is_wanted: impl Fn(&Value) -> bool,
        act: impl FnOnce(&mut Page),
    ) -> Value {
        let earlier = self.events.len();
        act(self);
        loop {
            let mut later = self.events[earlier..].iter();
            if let Some(event) =
                later.find(|event| event["method"] == method && is_wanted(&event["params"]))
            {
                return event["params"].clone();
            }
            let event = self.receive();
            self.events.push(event);
        }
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

    pub fn evaluate(&mut self, script: &str) -> Value {
        let parameters = json!({"expression": script, "returnByValue": true, "awaitPromise": true});
        let mut answer = self.call("Runtime.evaluate", parameters);
        assert!(answer["exceptionDetails"].is_null(), "{script}: {answer}");
        answer["result"]["value"].take()
    }

    /// A property of each element that matches and is on display.
    pub fn each(&mut self, selector: &str, property: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let script =
            format!("{all}.filter(it => !it.closest('[hidden]')).map(it => String({property}))");
        serde_json::from_value(self.evaluate(&script)).unwrap()
    }

    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        self.each(selector, "it.textContent")
    }

    pub fn sorted(&mut self, selector: &str) -> Vec<String> {
        self.texts(selector).into_iter().sorted().collect()
    }

    pub fn wait_until(&mut self, condition: &str) {
        self.evaluate(&format!(
            "new Promise(done => setInterval(() => ({condition}) && done(), 50))"
        ));
    }

    /// Acts in the middle of the element, or near the start of one that is wider than its place.
    fn mouse(&mut self, selector: &str, actions: &[&str]) {
        let script = format!(
            "{{ const it = document.querySelector({}); it.scrollIntoView({{ block: 'center', inline: 'nearest' }});
                const box = it.getClientRects()[0]; const isLine = it.parentNode.matches('.listing');
                [isLine ? Math.max(box.x, 20) + 80 : box.x + box.width / 2, box.y + box.height / 2] }}",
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
        self.assert_fits();
    }

    pub fn hover(&mut self, selector: &str) {
        self.mouse(selector, &["mouseMoved"]);
    }

    pub fn click(&mut self, selector: &str) {
        self.mouse(selector, &["mouseMoved", "mousePressed", "mouseReleased"]);
    }

    /// Gives a value to the control of this name. A list that drops down is not part of the page.
    pub fn select(&mut self, name: &str, value: &str) {
        self.set(&format!("[name='{name}']"), value);
    }

    pub fn set(&mut self, selector: &str, value: &str) {
        let script = format!(
            "{{ const it = document.querySelector({}); it.value = {}; const taken = it.value;
                for (const kind of ['input', 'change']) it.dispatchEvent(new Event(kind, {{ bubbles: true }}));
                taken }}",
            json!(selector),
            json!(value)
        );
        assert_eq!(self.evaluate(&script), value, "{selector}");
        self.assert_fits();
    }

    pub fn press(&mut self, key: &str) {
        let (code, text) = match key {
            "Tab" => (9, ""),
            "Enter" => (13, "\r"),
            "Escape" => (27, ""),
            "ArrowLeft" => (37, ""),
            "ArrowUp" => (38, ""),
            "ArrowRight" => (39, ""),
            "ArrowDown" => (40, ""),
            _ => panic!("no such key: {key}"),
        };
        let mut event =
            json!({"type": "keyDown", "key": key, "windowsVirtualKeyCode": code, "text": text});
        self.call("Input.dispatchKeyEvent", event.clone());
        event["type"] = json!("keyUp");
        self.call("Input.dispatchKeyEvent", event);
    }

    pub fn type_text(&mut self, text: &str) {
        self.call("Input.insertText", json!({"text": text}));
    }

    /// Presses Tab until the element has the focus.
    pub fn tab_to(&mut self, selector: &str) {
        let has_focus = format!("document.activeElement.matches({})", json!(selector));
        for _ in 0..60 {
            self.press("Tab");
            if self.evaluate(&has_focus) == true {
                return;
            }
        }
        panic!("Tab does not reach {selector}");
    }

    /// The file that a click on this button saves.
    pub fn download(&mut self, selector: &str) -> Vec<u8> {
        let is_done = |progress: &Value| progress["state"] == "completed";
        let done = self.await_event("Browser.downloadProgress", is_done, |page| {
            page.click(selector)
        });
        std::fs::read(
            self.folder
                .path()
                .join("downloads")
                .join(done["guid"].as_str().unwrap()),
        )
        .unwrap()
    }

    /// Runs each command that the view offers for a PDF, in `folder` and with the report's options.
    pub fn run_commands(&mut self, folder: &Path, options: &str) {
        let commands = self.texts("pre.command");
        assert!(!commands.is_empty());
        for command in commands {
            let mut words = shlex::split(&format!("{command} {options}")).unwrap();
            let output = words.iter().position(|word| word == "-o").unwrap() + 1;
            words[output] = self
                .folder
                .path()
                .join(&words[output])
                .display()
                .to_string();
            execute(
                Command::new(env!("CARGO_BIN_EXE_tilewright"))
                    .args(&words[1..])
                    .current_dir(folder),
            )
            .unwrap();
            assert!(std::fs::read(&words[output]).unwrap().starts_with(b"%PDF"));
        }
    }

    /// These elements are the same after the page has been loaded anew from its address.
    pub fn assert_restored_by_its_address(&mut self, selector: &str) {
        self.evaluate("document.querySelector('.cursor')?.remove()");
        let before = self.each(selector, "it.innerHTML");
        let address = self.evaluate("location.hash.slice(1)");
        self.open(self.width, address.as_str().unwrap());
        assert!(
            !before.is_empty() && before == self.each(selector, "it.innerHTML"),
            "{address}"
        );
    }

    /// The page never scrolls sideways.
    fn assert_fits(&mut self) {
        let fits = "document.documentElement.scrollWidth <= document.documentElement.clientWidth";
        assert!(
            self.evaluate(fits) == true,
            "{} at {} pixels",
            self.evaluate("location.hash"),
            self.width
        );
    }

    /// No script failed, nothing was blocked or logged, and nothing but the page was loaded.
    pub fn assert_quiet(&self) {
        for method in [
            "Runtime.exceptionThrown",
            "Runtime.consoleAPICalled",
            "Log.entryAdded",
        ] {
            assert!(self.seen(method).is_empty(), "{:?}", self.seen(method));
        }
        let requests = self.seen("Network.requestWillBeSent");
        let urls = requests
            .iter()
            .map(|event| event["params"]["request"]["url"].as_str().unwrap());
        assert_eq!(
            urls.filter(|url| !url.starts_with("blob:")).count(),
            self.loads
        );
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
