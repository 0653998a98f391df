//! How commands find guarantees and word their states, against a server with fixed answers.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
};

use serde_json::{Value, json};

use crate::folder::{Folder, GUARANTEE};

/// `shop/checkout` and `site/front`, both overloaded.
fn guarantees() -> [Value; 2] {
    [("shop", "checkout"), ("site", "front")].map(|(namespace, name)| {
        let mut guarantee: Value = serde_saphyr::from_str(GUARANTEE).expect("an example");
        guarantee["metadata"] = json!({"namespace": namespace, "name": name, "generation": 1});
        guarantee["status"] = json!({
            "observedGeneration": 1, "observed": ">5.00s", "observedSeconds": 5.0,
            "load": 104.0, "plannedLoad": 270.0,
        });
        guarantee
    })
}

fn answer(path: &str) -> Option<Value> {
    let (all, list) = (
        guarantees(),
        |items: Vec<&Value>| json!({"metadata": {}, "items": items}),
    );
    let within = |namespace| {
        all.iter()
            .filter(move |g| g["metadata"]["namespace"] == namespace)
    };
    match Vec::from_iter(path.split('?').next()?.split('/').skip(4))[..] {
        ["delayguarantees"] => Some(list(all.iter().collect())),
        ["namespaces", namespace, "delayguarantees"] => Some(list(within(namespace).collect())),
        ["namespaces", namespace, "delayguarantees", name] => within(namespace)
            .find(|g| g["metadata"]["name"] == name)
            .cloned(),
        [_] | [_, _, _] => Some(list(Vec::new())),
        _ => None,
    }
}

/// A home folder whose kubeconfig leads to the server.
fn home() -> Folder {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
    let server = format!("http://{}", listener.local_addr().expect("an address"));
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head = lines
                .take_while(|line| !line.is_empty())
                .collect::<Vec<_>>()
                .join(" ");
            let (code, body) = match head.split(' ').nth(1).and_then(answer) {
                Some(body) => (200, body),
                None => (
                    404,
                    json!({"status": "Failure", "reason": "NotFound", "code": 404}),
                ),
            };
            write!(stream, "HTTP/1.0 {code} -\r\n\r\n{body}").ok();
        }
    });
    let kubeconfig = json!({
        "clusters": [{"name": "fixed", "cluster": {"server": server}}],
        "contexts": [{"name": "fixed", "context": {"cluster": "fixed"}}],
        "current-context": "fixed",
    });
    let folder = Folder::empty();
    folder.write(".kube/config", kubeconfig.to_string());
    folder
}

fn printed(folder: &Folder, arguments: &str) -> String {
    let output = folder.run(arguments);
    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into()
}

#[test]
fn a_guarantee_is_found_by_name_by_namespace_or_in_all_namespaces() {
    let home = home();
    for (arguments, count) in [
        ("status checkout -n shop", 1),
        ("status -n shop", 1),
        ("status -A", 2),
        ("explain --all-namespaces", 2),
    ] {
        let found = home.json(arguments)["guarantees"].as_array().map(Vec::len);
        assert_eq!(found, Some(count), "{arguments}");
    }
}

#[test]
fn a_guarantee_that_is_not_found_is_answered_with_those_that_exist() {
    let home = home();
    for (arguments, words) in [
        ("status", "give -n with one of shop, site"),
        ("check checkout", "give -n with one of shop, site"),
        ("explain web -n shop", "named web; it has checkout"),
        ("status dg/checkout -n shop", "it has checkout"),
    ] {
        let complaint = home.refusal(arguments);
        assert!(complaint.contains(words), "{complaint}");
    }
}

#[test]
fn a_percentile_beyond_the_top_bucket_is_not_shown_as_a_measurement() {
    let screen = printed(&home(), "status -n shop");
    assert!(screen.contains("Observed >5.00s"), "{screen}");
}

#[test]
fn explain_gives_the_load_that_the_present_plan_is_for() {
    let account = printed(&home(), "explain -n shop");
    assert!(
        account.contains("Load is 104/s. The plan is for 270/s"),
        "{account}"
    );
}

#[test]
fn a_file_without_a_namespace_is_shown_with_the_one_that_was_searched() {
    let (home, [mut guarantee, _]) = (home(), guarantees());
    guarantee["metadata"] = json!({"name": "checkout"});
    home.write("shop.json", guarantee.to_string());
    let findings = printed(&home, "check shop.json");
    assert!(findings.starts_with("default/checkout: "), "{findings}");
}
