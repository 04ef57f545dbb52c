//! The one tool.

use schemars::JsonSchema;
use serde::Serialize;
use tooldef::tool;

#[derive(Serialize, JsonSchema)]
pub struct Forecast {
    city: String,
    days: Vec<Day>,
    note: &'static str,
}

#[derive(Serialize, JsonSchema)]
struct Day {
    day: u8,
    sky: &'static str,
    celsius: u8,
}

/// Get the weather forecast for a city. The data is made up.
#[tool(read_only)]
pub fn get_weather(
    /// The city's name, such as Paris.
    #[arg(length(min = 1, max = 100))]
    city: &str,
    /// How many days to forecast, starting today.
    #[arg(default = 1, range(min = 1, max = 14))]
    days: u8,
) -> Forecast {
    const SKIES: [&str; 4] = ["sunny", "cloudy", "rainy", "windy"];
    // The same city always gets the same weather, however it is capitalised.
    let seed = city.trim().to_lowercase().bytes().fold(0, u8::wrapping_add);
    let day = |day: u8| {
        let roll = seed.wrapping_add(day * 3);
        Day {
            day,
            sky: SKIES[usize::from(roll) % SKIES.len()],
            celsius: 8 + seed % 16 + roll % 5,
        }
    };
    Forecast {
        city: city.to_owned(),
        days: (1..=days).map(day).collect(),
        note: "This data is made up.",
    }
}
