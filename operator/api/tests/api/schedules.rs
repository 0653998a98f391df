use crate::guarantee;

/// The bounds, at each time, of a tier whose own are 2 and 20.
fn bounds<const N: usize>(schedules: &str, times: [&str; N]) -> [(u32, u32); N] {
    let spec = guarantee(&format!("schedules: [{schedules}]")).spec;
    times.map(|time| {
        let tier = spec
            .config(time.parse().unwrap(), &[])
            .unwrap()
            .tiers
            .remove(0);
        (tier.min_replicas, tier.max_replicas)
    })
}

fn in_berlin(start: &str, end: &str, more: &str) -> String {
    format!(
        "{{timeZone: Europe/Berlin, start: '{start}', end: '{end}', tiers: [{{name: web, minReplicas: 12}}], {more}}}"
    )
}

const OFF: (u32, u32) = (2, 20);
const ON: (u32, u32) = (12, 20);

#[test]
fn a_schedule_follows_the_local_clock_across_daylight_saving() {
    // Berlin moves from UTC+1 to UTC+2 on 28 March 2027.
    let times = [
        "2027-03-27T06:59:59Z",
        "2027-03-27T07:00:00Z",
        "2027-03-28T05:59:59Z",
        "2027-03-28T06:00:00Z",
    ];
    assert_eq!(
        bounds(&in_berlin("08:00", "18:00", ""), times),
        [OFF, ON, OFF, ON]
    );
}

#[test]
fn a_start_in_the_skipped_hour_comes_an_hour_later() {
    let times = ["2027-03-28T01:29:00Z", "2027-03-28T01:30:00Z"];
    assert_eq!(bounds(&in_berlin("02:30", "06:00", ""), times), [OFF, ON]);
}

#[test]
fn the_repeated_hour_does_not_run_a_schedule_twice() {
    let times = ["2027-10-31T00:15:00Z", "2027-10-31T01:15:00Z"];
    assert_eq!(bounds(&in_berlin("02:00", "02:30", ""), times), [ON, OFF]);
}

#[test]
fn a_night_belongs_to_the_day_on_which_it_starts() {
    let fridays = in_berlin("22:00", "06:00", "days: [Fri], dates: ['2027-01-12']");
    let [
        friday_morning,
        saturday_morning,
        saturday_night,
        on_the_date,
    ] = [
        "2027-01-08T02:00:00Z",
        "2027-01-09T02:00:00Z",
        "2027-01-09T22:00:00Z",
        "2027-01-12T22:00:00Z",
    ];
    assert_eq!(
        bounds(
            &fridays,
            [
                friday_morning,
                saturday_morning,
                saturday_night,
                on_the_date
            ]
        ),
        [OFF, ON, OFF, ON]
    );
}

#[test]
fn raised_bounds_sink_back_over_the_release() {
    let sale = "{timeZone: UTC, start: '08:00', end: '09:00', release: 10m, tiers: [{name: web, minReplicas: 42, maxReplicas: 60}]}";
    let times = [
        "2027-01-08T09:00:00Z",
        "2027-01-08T09:05:00Z",
        "2027-01-08T09:07:30Z",
        "2027-01-08T09:10:00Z",
    ];
    assert_eq!(bounds(sale, times), [(42, 60), (22, 40), (12, 30), OFF]);
}

#[test]
fn a_lowered_maximum_takes_the_minimum_with_it_and_lifts_at_once() {
    let night =
        "{timeZone: UTC, start: '00:00', end: '06:00', tiers: [{name: web, maxReplicas: 1}]}";
    assert_eq!(
        bounds(night, ["2027-01-08T05:59:59Z", "2027-01-08T06:00:00Z"]),
        [(1, 1), OFF]
    );
}

#[test]
fn the_highest_of_overlapping_schedules_applies() {
    let always =
        "{timeZone: UTC, start: '00:00', end: '00:00', tiers: [{name: web, minReplicas: 1}]}";
    let both = format!("{}, {always}", in_berlin("08:00", "18:00", ""));
    assert_eq!(
        bounds(&both, ["2027-01-08T12:00:00Z", "2027-01-08T00:00:00Z"]),
        [ON, (1, 20)]
    );
}
