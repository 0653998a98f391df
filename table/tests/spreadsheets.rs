//! Files as people save them.

use tailhold_table::{Error, MAX_BYTES, Table};

fn rates(file: impl AsRef<[u8]>) -> Result<Vec<f64>, Error> {
    let table = Table::parse(file.as_ref(), &["seconds", "arrival_rate"])?;
    let rate = table.column("arrival_rate")?;
    table.rows().map(|row| row.number(rate)).collect()
}

#[test]
fn every_way_of_saving_gives_the_same_numbers() {
    for file in [
        "seconds,arrival_rate\n0,1024\n1,0.125\n",
        "\u{feff}seconds,arrival_rate\r\n0,1024\r\n1,0.125",
        "seconds,arrival_rate\r0,1.024e3\r1,12.5%\r",
        "Load, in March\n\nArrival Rate,note,SECONDS\n1024,a,0\n,,\n  \n0.125,b,1\n",
        "sep=;\nseconds;arrivalRate;\n0;1.024;\n1;0,125;\n",
        "seconds\tarrival_rate\n0\t1\u{a0}024\n1\t0,125\n",
        "\"seconds\",\"arrival_rate\"\n0,\"1,024\"\n1, 0.125\n",
        "seconds,arrival_rate\n0,1024\n1,\"0,125\"\n",
    ] {
        assert_eq!(rates(file), Ok(vec![1024.0, 0.125]), "{file:?}");
    }
}

#[test]
fn utf_16_is_read() {
    let text = "\u{feff}seconds\tarrival_rate\r\n0\t7\r\n";
    let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(rates(bytes), Ok(vec![7.0]));
}

#[test]
fn errors_name_the_place_and_the_cause() {
    for (file, message) in [
        (" \n", "the file is empty"),
        ("0,1\n", "with the columns seconds, arrival_rate"),
        ("x\nseconds;rate\n", "line 2: the header lacks arrival_rate"),
        ("seconds,arrival_rate\n", "no rows below"),
        ("seconds,arrival_rate,Arrival Rate\n0,1,2", "more than one"),
        ("seconds,arrival_rate\n0,1,5\n", "line 2: 3 cells"),
        ("seconds,arrival_rate\n0\n", "is empty"),
        ("seconds,arrival_rate\n0,NaN\n", "not a number"),
        ("seconds,arrival_rate\n0,1 2\n", "not a number"),
        ("seconds;arrival_rate\n0;1,024\n", "could be 1024 or 1.024"),
        ("seconds;arrival_rate\n0.5;1,5\n1;1.024\n", "could be"),
        (
            "seconds,arrival_rate\r\n0,1\r\n\r\n\r\n1,n/a\r\n",
            "line 5, column arrival_rate: \"n/a\" is not a number",
        ),
    ] {
        let error = rates(file).unwrap_err().to_string();
        assert!(error.contains(message), "{file:?}: {error}");
    }
}

#[test]
fn a_file_past_the_limit_is_refused() {
    assert_eq!(rates(vec![b'0'; MAX_BYTES + 1]), Err(Error::TooLarge));
}
