//! The examples and links of the README and of `docs/`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::folder::{Folder, GUARANTEE, PROGRAM, REPOSITORY};

const NEEDS_CLUSTER: &str = "set KUBECONFIG or give --kubeconfig";

struct Page {
    path: PathBuf,
    text: String,
}

impl Page {
    fn all() -> impl Iterator<Item = Self> {
        let root = Path::new(REPOSITORY);
        let docs = fs::read_dir(root.join("docs")).expect("the manual");
        docs.map(|entry| entry.expect("a page").path())
            .chain([root.join("README.md")])
            .filter(|path| path.extension().is_some_and(|end| end == "md"))
            .map(|path| Self {
                text: fs::read_to_string(&path).expect("a page"),
                path,
            })
    }

    /// The language and the text of each fenced block.
    fn blocks(&self) -> impl Iterator<Item = (&str, &str)> {
        let fenced = self.text.split("```").skip(1).step_by(2);
        fenced.filter_map(|block| block.split_once('\n'))
    }
}

/// Where a reader follows one page: the program is installed, and the chart is at hand.
struct Desk(Folder);

impl Desk {
    fn new() -> Self {
        let folder = Folder::empty();
        folder.write(".local/share/bash-completion/completions/tailhold", "");
        for file in ["samples.csv", "points.csv"] {
            folder.write(file, tailhold_predictor::EXAMPLE_SAMPLES);
        }
        symlink(PROGRAM, folder.path().join("tailhold")).expect("a link");
        symlink(format!("{REPOSITORY}/charts"), folder.path().join("charts")).expect("a link");
        Self(folder)
    }

    /// Gives what the command printed. One that needs a cluster must get as far as looking for it.
    fn shell(&self, line: &str) -> String {
        self.0.write("shop.yaml", GUARANTEE);
        let inherited = std::env::var("PATH").expect("a PATH");
        let path = format!(
            "{}:{REPOSITORY}/.cache/tools/bin:{inherited}",
            self.0.path().display()
        );
        let output = self
            .0
            .command("bash")
            .env("PATH", path)
            .args(["-c", line])
            .output();
        let output = output.expect("bash starts");
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success() || complaint.contains(NEEDS_CLUSTER),
            "{line}: {complaint}"
        );
        String::from_utf8_lossy(&output.stdout).into()
    }

    fn command(&self, line: &str) -> String {
        let words = Vec::from_iter(line.split_whitespace().take_while(|word| *word != "#"));
        match words[..] {
            // The shop's sweep would take a minute.
            ["tailhold", ..] if words.contains(&"--compare") => {
                return self.shell(&line.replace("--example shop", "--example sparse"));
            }
            ["tailhold" | "ln", ..] => return self.shell(line),
            ["helm", "install", ..] => drop(self.shell(&line.replacen("install", "template", 1))),
            ["make", ..] => {
                self.shell(&line.replacen("make", &format!("make --dry-run -C '{REPOSITORY}'"), 1));
                let help = self.shell(&format!("make -C '{REPOSITORY}' help"));
                for (variable, _) in line.split(' ').filter_map(|word| word.split_once('=')) {
                    assert!(help.contains(variable), "{line}: help lacks {variable}");
                }
            }
            // These need a cluster or a build. The end-to-end tests run the kubectl commands.
            _ => {
                self.shell(&format!("bash -n <<'END'\n{line}\nEND"));
                let in_tree = ["charts/", "e2e/", "examples/", "operator/", "scripts/"];
                for word in words
                    .iter()
                    .filter(|word| in_tree.iter().any(|top| word.starts_with(top)))
                {
                    assert!(Path::new(REPOSITORY).join(word).exists(), "{line}: {word}");
                }
            }
        }
        String::new()
    }

    /// A session must print the lines that it shows, whatever their figures.
    fn session(&self, block: &str) {
        let wording = |text: &str| text.replace(|c: char| c.is_ascii_digit() || c == '.', "");
        let mut printed = String::new();
        for line in block.lines() {
            match line.strip_prefix("$ ") {
                Some(command) => printed = self.command(command),
                None => assert!(
                    wording(&printed).contains(&wording(line)),
                    "{line}\n{printed}"
                ),
            }
        }
    }

    fn yaml(&self, block: &str) {
        let example: Value = serde_saphyr::from_str(block).expect(block);
        let has = |key| example.get(key).is_some();
        self.0.write("example.yaml", block);
        if example["apiVersion"] == "tailhold.io/v1alpha1" {
            self.shell("tailhold validate example.yaml");
        } else if has("load") {
            self.shell("tailhold simulate example.yaml");
        } else if has("prometheus") {
            self.shell("helm template charts/tailhold --values example.yaml");
        } else if has("latency") {
            let mut resource: Value = serde_saphyr::from_str(GUARANTEE).expect("an example");
            resource["spec"]["latency"] = example["latency"].clone();
            self.0.write("example.yaml", resource.to_string());
            self.shell("tailhold validate example.yaml");
        } else {
            assert!(
                has("spec") || has("data"),
                "nothing checks this, and it is no other tool's:\n{block}"
            );
        }
    }
}

#[test]
fn every_example_works() {
    let mut blocks = 0;
    for page in Page::all() {
        println!("{}", page.path.display());
        let desk = Desk::new();
        for (language, block) in page.blocks() {
            match language {
                "sh" => block
                    .replace("\\\n", "")
                    .lines()
                    .for_each(|line| drop(desk.command(line))),
                "console" => desk.session(block),
                "yaml" => desk.yaml(block),
                "text" => continue,
                _ => panic!("nothing checks a block in {language:?}"),
            }
            blocks += 1;
        }
    }
    assert!(blocks > 20, "only {blocks} were found");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase();
        words
            .replace(' ', "-")
            .replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    for Page { path, text } in Page::all() {
        let links = text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split_once(')'));
        for (link, _) in links.filter(|(link, _)| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                path.clone()
            } else {
                path.with_file_name(file)
            };
            assert!(target.exists(), "{}: {link}", path.display());
            if !heading.is_empty() {
                let page = fs::read_to_string(target).unwrap();
                let mut headings = page.lines().filter(|line| line.starts_with('#'));
                assert!(
                    headings.any(|line| anchor(line) == heading),
                    "{}: {link}",
                    path.display()
                );
            }
        }
    }
}
