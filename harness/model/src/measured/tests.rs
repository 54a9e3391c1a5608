use proptest::prelude::*;

use super::*;

const MILLISECOND: Duration = Duration::from_millis(1);
const TOOK: Layout<'_> = Layout { column: Some("took"), unit: Some(MILLISECOND), decimal: None };
const ONLY: Layout<'_> = Layout { column: None, ..TOOK };

#[track_caller]
fn milliseconds(file: impl AsRef<[u8]>, layout: Layout<'_>) -> Vec<f64> {
    let measured = read(file.as_ref(), layout).unwrap();
    (0..measured.total()).map(|rank| measured.at_rank(rank).as_nanos() as f64 / 1e6).collect()
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let plain = "id,took\na,12.5\nb,1500\nc,7\n";
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        let text = format!("\u{feff}{}", plain.replace(',', "\t").replace('\n', "\r\n"));
        Vec::from_iter(text.encode_utf16().flat_map(order))
    };
    let texts = [
        plain,
        "\u{feff}took,id\r\n12.5,a\r\n1500,b\r\n7,c",
        "id,took\ra,12.5\rb,1500\rc,7\r",
        "Jobs, March\nExported,2026-03-31\n,\n\nid,Took\n\na,12.5\n,\nb,1500\nd,\nid,Took\nc,7\n\n",
        "sep=;\nid;took\na;12,5\nb;1.500\nc;7\n",
        "id|took\na| 12.5 \nb|1 500\nc|+7\n",
        "id,took\n\"a, and\nmore\",\"12,5\"\nb,\"1\u{202f}500,0\"\nc,7\n",
        "id,took\na,12.50\nb,\"1,500.00\"\nc,7.0E+00\n",
        "id,took\na,12500µs\nb,1.5 s\nc,7\n",
        "id;took\na;0:00:00,0125\nb;PT1.5S\nc;7 ms\n",
        "took\n12,5\n1500\n7\n",
    ];
    let latin1 = b"caf\xe9,took\n\xe9,12.5\nb,1500\nc,7\n".to_vec();
    let encoded = [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), latin1];
    for file in texts.map(|text| text.as_bytes().to_vec()).into_iter().chain(encoded) {
        let shown = String::from_utf8_lossy(&file);
        assert_eq!(milliseconds(&file, TOOK), [7.0, 12.5, 1500.0], "{shown}");
    }
}

#[test]
fn one_column_needs_no_name_and_no_header() {
    let files = ["12.5\n7\n", "12,5\n7\n", "Jobs\n\ntook\n12,5\n7", ",took\n0,12.5\n1,7\n"];
    for file in files {
        assert_eq!(milliseconds(file, ONLY), [7.0, 12.5], "{file}");
    }
    assert_eq!(milliseconds("12ms\n1m 1s\n", Layout::default()), [12.0, 61_000.0]);
}

#[test]
fn a_total_is_refused_under_any_label_or_none() {
    let cases = [
        ("id;took\na;11,5\nb;20\nc;40\nSumme;71,5\n", 5),
        ("id;took\na;11,5\nb;20\nc;40\n;71,5\n", 5),
        ("id,took\nAlle,71.5\na,11.5\nb,20\nc,40\n", 2),
        ("took\n11.5\n20\n40\n71.5\n23.8\n", 5),
        ("took\n33.3\n33.3\n33.3\n100.0\n", 5),
    ];
    for (file, line) in cases {
        let Unreadable(message) = read(file.as_bytes(), TOOK).unwrap_err();
        assert!(message.starts_with(&format!("line {line}: its value is the sum")), "{message}");
    }
}

#[test]
fn so_is_a_mean_and_any_other_summary_of_rows_that_have_ids() {
    let cases = [
        ("id;took\na;11,5\nb;20\nc;40\nMittelwert;23,8\n", "line 5: its value is the mean"),
        ("id,took\n平均,24\na,11\nb,20\nc,41\n", "line 2: its value is the mean"),
        ("id,took\na,11\nb,20\nc,40\nMoyenne,23.67\nMax,40\n", "line 5: its value is the mean"),
        ("took\n11\n20\n40\n23.67\n", "line 5: its value is the mean"),
        ("id,took\n1,11\n2,20\n3,40\nAnzahl,3\nMediana,20\n", "line 5: it lacks the id"),
        ("id,took\n,40\njob-1,11\njob-2,20\njob-3,40\n", "line 2: it lacks the id"),
    ];
    for (file, expected) in cases {
        let Unreadable(message) = read(file.as_bytes(), TOOK).unwrap_err();
        assert!(message.starts_with(expected), "{file}: {message}");
    }
}

#[test]
fn an_ordinary_job_is_not_taken_for_a_mean() {
    for file in [
        "took\n11\n20\n41\n24\n",
        "id,took\n1,11\n2,20\n3,41\n4,24\n",
        "id,took\na,5\nb,5\nc,5\nd,5\n",
        "id,took\na,11\nb,20\nc,41\nd,25\n",
        "id,took\n1,11\ncleanup,25\n2,20\n3,41\n",
    ] {
        assert_eq!(milliseconds(file, TOOK).len(), 4, "{file}");
    }
}

#[test]
fn a_slow_job_is_not_taken_for_a_total() {
    assert_eq!(milliseconds("10\n20\n30\n", ONLY), [10.0, 20.0, 30.0]);
    assert_eq!(milliseconds("10\n20\n30\n61\n", ONLY), [10.0, 20.0, 30.0, 61.0]);
    assert_eq!(milliseconds("10\n60\n20\n30\n", ONLY), [10.0, 20.0, 30.0, 60.0]);
}

#[test]
fn a_unit_must_agree_with_the_columns_name() {
    let seconds = Layout { unit: Some(Duration::from_secs(1)), ..ONLY };
    for name in ["took (s)", "took [sec]", "took_seconds", "Took in s", "tookSeconds"] {
        let file = format!("{name}\n0.5\n");
        assert_eq!(milliseconds(&file, seconds), [500.0]);
        let Unreadable(message) = read(file.as_bytes(), ONLY).unwrap_err();
        assert!(message.contains("Set unit = \"s\""), "{message}");
    }
    for name in ["took (ms)", "TOOK_MS", "took_min", "jobs", "JOBS", "items"] {
        assert_eq!(milliseconds(format!("{name}\n0.5\n"), ONLY), [0.5]);
    }
}

#[test]
fn what_psql_prints_is_read() {
    let files = [
        " id  | took \n-----+------\n a,b | 12.5\n c   |    7\n d   |     \n(3 rows)\n\n",
        "id|took\na|12.5\nb|7\n(2 Zeilen)\n",
        " took \n------\n 12.5\n    7\n(2 rows)\n",
    ];
    for file in files {
        assert_eq!(milliseconds(file, TOOK), [7.0, 12.5], "{file}");
    }
    assert_eq!(milliseconds(files[2], ONLY), [7.0, 12.5]);
}

#[test]
fn three_places_are_read_once_a_value_or_the_scenario_shows_the_decimal_mark() {
    assert_eq!(milliseconds("took\n1.250\n0.500\n", TOOK), [0.5, 1.25]);
    assert_eq!(milliseconds("took\n1.250\n1234.500\n", TOOK), [1.25, 1234.5]);
    let with = |decimal| Layout { decimal: Some(decimal), ..TOOK };
    assert_eq!(milliseconds("took\n1.250\n2.500\n", with(DecimalMark::Point)), [1.25, 2.5]);
    assert_eq!(milliseconds("took\n1.250\n2.500\n", with(DecimalMark::Comma)), [1250.0, 2500.0]);
    assert_eq!(milliseconds("took\n1,250\n7\n", with(DecimalMark::Comma)), [1.25, 7.0]);
    assert_eq!(milliseconds("took\n1,250\n7\n", with(DecimalMark::Point)), [7.0, 1250.0]);
}

#[test]
fn what_is_ambiguous_or_wrong_is_refused_with_its_line_and_its_fix() {
    let cases = [
        ("took\n7\n1,250\n", TOOK, "line 3: \"1,250\" may have a decimal mark"),
        ("took\n7\n1.250\n", TOOK, "add decimal = \".\" if it has decimals"),
        ("id;took\na;1.250\n", TOOK, "add decimal = "),
        ("took\n1.250\n2.500\n", TOOK, "decimal = \",\" if it means 1250"),
        ("took\n----\n5\n----\n", TOOK, "line 4: \"----\" is not a duration"),
        ("took\n5\n(6 ms)\n", TOOK, "line 3: \"(6 ms)\" is not a duration"),
        ("took\n1.5\n2,5\n", TOOK, "\"1.5\" on line 2 and \"2,5\" on line 3"),
        ("1,5\n2,5\n", ONLY, "may be one number or two columns"),
        ("a,5\nb,5\n", ONLY, "several columns and no header"),
        ("id,took\n1,5\n", ONLY, "with `column`: id, took"),
        ("id,took\na,1,5\n", TOOK, "line 2: the header has 2 columns, and this row has 3"),
        ("Jobs\nid,time\na,5\n", TOOK, "no column `took`. Its columns are: id, time"),
        ("took,took\n1,2\n", TOOK, "several columns are named `took`"),
        ("took\n5\n", Layout { unit: None, ..TOOK }, "line 2: \"5\" has no unit"),
        ("took\n5\n\nNaN\n", TOOK, "line 4: \"NaN\" is not a duration"),
        ("took\nn/a\n5\n", ONLY, "line 2: \"n/a\" is not a duration"),
        ("took\nabout 7\n5\n", ONLY, "line 2: \"about 7\" is not a duration"),
        ("took\n-5\n", TOOK, "is negative"),
        ("took\n12 34\n", TOOK, "is not a number"),
        ("took\n1798776425301\n", TOOK, "Check `column` and `unit`"),
        ("id,took\na,5\nTotal,5\n", TOOK, "line 3: the row \"Total\" looks like a summary"),
        ("took\n", TOOK, "has no values"),
        ("\n", TOOK, "is empty"),
        ("PK\u{3}\u{4}\0\0", TOOK, "Export it as CSV"),
    ];
    for (file, layout, expected) in cases {
        let Unreadable(message) = read(file.as_bytes(), layout).unwrap_err();
        assert!(message.contains(expected), "{file:?}: {message}");
    }
}

proptest! {
    #![proptest_config(crate::seeded(24))]

    #[test]
    fn grouping_keeps_the_count_the_mean_the_longest_and_every_rank(
        exponents in proptest::collection::vec(5.0..10.0_f64, 1..4_000),
    ) {
        let mut lengths = Vec::from_iter(exponents.iter().map(|one| 10_f64.powf(*one) as u64));
        lengths.sort_unstable();
        let measured = Measured::new(lengths.iter().map(|&one| (Duration::from_nanos(one), 1)));
        let measured = measured.unwrap();
        let kept = Vec::from_iter((0..measured.total()).map(|rank| measured.at_rank(rank).as_nanos() as u64));
        prop_assert!(measured.counts().count() <= limits::MEASURED_GROUPS);
        prop_assert_eq!((kept.len(), kept.last()), (lengths.len(), lengths.last()));
        let error = |kept: u64, real: u64| (kept as f64 / real as f64 - 1.0).abs();
        prop_assert!(error(kept.iter().sum(), lengths.iter().sum()) < 0.001);
        prop_assert!(kept.iter().zip(&lengths).all(|(&kept, &real)| error(kept, real) < 0.03));
        prop_assert_eq!(Measured::new(measured.counts()), Some(measured));
    }

    #[test]
    fn no_file_makes_it_panic(files in proptest::collection::vec("(took|[0-9,.;\"\n\r eé’-]){0,24}", 100)) {
        for (file, layout) in files.iter().zip([TOOK, ONLY].into_iter().cycle()) {
            if let Err(Unreadable(message)) = read(file.as_bytes(), layout) {
                prop_assert!(message.contains(". ") || message.contains("quote"), "{}", message);
            }
        }
    }
}
