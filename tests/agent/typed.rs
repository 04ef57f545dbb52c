//! Runs that end in a value.

use std::sync::{Arc, Mutex};

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tooldef::agent::{Agent, Ending, Event, TypedAgent, Verdict};
use tooldef::provider::{PlainText, React};
use tooldef::testing::{ScriptedModel, Step};

use crate::approval::stored;
use crate::script::{Log, calls, dispatcher, outcomes, script, session};
use crate::wire::{WIRES, Wire};

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Rating {
    #[schemars(range(max = 5))]
    stars: u8,
}

const GOOD: (&str, &str, &str) = ("g", "submit_final_answer", r#"{"stars":4}"#);
const BAD: (&str, &str, &str) = ("b", "submit_final_answer", r#"{"stars":9}"#);
const FOUR: Option<&Rating> = Some(&Rating { stars: 4 });

fn agent(model: &ScriptedModel) -> TypedAgent<Rating, &ScriptedModel, Log> {
    Agent::new(model, dispatcher()).returning().unwrap()
}

#[tokio::test]
async fn a_wrong_value_is_refused_in_words_on_every_wire() {
    for wire in WIRES {
        let note = calls(&[("a", "note", "{}")]);
        let model = script(wire, &[note, calls(&[BAD]), calls(&[GOOD])]);
        let typed = agent(&model).ask(&session(), "Go.").await;
        assert_eq!(typed.answer(), FOUR, "{wire:?}");
        assert_eq!(typed.run().answer(), Some(r#"{"stars":4}"#));
        let bodies = model.requests();
        assert!(bodies[0].to_string().contains("stars"));
        assert!(bodies[2].to_string().contains("/stars"), "{}", bodies[2]);
    }
}

#[tokio::test]
async fn prose_is_no_answer_but_bare_json_can_be() {
    let replies = [
        "Four stars.",
        r#"{"stars":9}"#,
        "```json\n{\"stars\":4}\n```",
    ];
    let model = script(Wire::Chat, &replies.map(Step::text));
    assert_eq!(agent(&model).ask(&session(), "Go.").await.answer(), FOUR);
    let bodies = model.requests();
    assert_eq!(bodies[1]["tool_choice"]["function"]["name"], GOOD.1);
    assert!(bodies[2].to_string().contains("/stars"));

    let model = ScriptedModel::new(React::new(PlainText), [Step::text(GOOD.2)]);
    assert_eq!(agent(&model).ask(&session(), "Go.").await.answer(), FOUR);
}

#[tokio::test]
async fn a_model_that_never_complies_ends_the_run_without_a_value() {
    let model = script(Wire::Chat, &vec![Step::text("Four stars."); 3]);
    let (value, run) = agent(&model).ask(&session(), "Go.").await.into_parts();
    assert!(matches!(run.ending(), Ending::NoAnswer { text, .. } if text == "Four stars."));
    assert_eq!(value, None);

    let cut_off = calls(&[GOOD]).cut_off();
    for reply in [calls(&[BAD]), cut_off] {
        let model = script(Wire::Chat, &vec![reply; 3]);
        let (value, run) = agent(&model).ask(&session(), "Go.").await.into_parts();
        assert!(value.is_none() && matches!(run.ending(), Ending::RepeatedFailure { .. }));
    }
}

#[tokio::test]
async fn an_answer_beside_other_calls_is_too_early_and_a_later_one_survives_approval() {
    let early = [("a", "pay", r#"{"to":"x"}"#), GOOD];
    let model = script(Wire::Chat, &[calls(&early), calls(&[GOOD])]);
    let agent = agent(&model);
    let typed = agent.ask(&session(), "Go.").await;
    assert_eq!(typed.answer(), None);

    let typed = agent
        .resume(&session(), &stored(typed.run()), |_| Verdict::Approve)
        .await
        .unwrap();
    assert_eq!(typed.answer(), FOUR);
    let history = typed.run().history();
    assert_eq!(outcomes(history), ["ok", "malformed_arguments", "ok"]);
    assert!(json!(history).to_string().contains("too early"));
}

#[tokio::test]
async fn a_model_that_is_early_twice_is_made_to_answer() {
    let early = [("a", "note", "{}"), GOOD];
    let early = calls(&early);
    let model = script(Wire::Chat, &[early.clone(), early, calls(&[GOOD])]);
    let names = Arc::new(Mutex::new(Vec::new()));
    let log = names.clone();
    let agent = Agent::new(&model, dispatcher()).on_event(move |event| {
        if let Event::Finished { name, .. } = event {
            log.lock().unwrap().push(name.to_owned());
        }
    });
    let agent = agent.returning().unwrap();
    assert_eq!(agent.ask(&session(), "Go.").await.answer(), FOUR);
    assert_eq!(names.lock().unwrap()[..2], ["note", GOOD.1]);
    let bodies = model.requests();
    assert!(bodies[1]["tool_choice"].is_null());
    assert_eq!(bodies[2]["tool_choice"]["function"]["name"], GOOD.1);
}

#[tokio::test]
async fn a_typed_run_can_be_spawned_and_its_type_need_not_be_an_object() {
    let call = [("a", GOOD.1, r#"{"answer":[1,2.0]}"#)];
    let agent = Agent::new(script(Wire::Chat, &[calls(&call)]), dispatcher());
    let agent = agent.returning::<Vec<u8>>().unwrap();
    let typed = tokio::spawn(async move { agent.ask(&session(), "Go.").await });
    assert_eq!(typed.await.unwrap().into_parts().0, Some(vec![1, 2]));
}

#[tokio::test]
async fn only_a_structs_fields_are_the_arguments_themselves() {
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    #[serde(tag = "kind")]
    enum Outcome {
        Rated { stars: u8 },
        Unknown,
    }

    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Reply {
        answer: Option<String>,
    }

    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Newtype(Box<Rating>);

    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    enum OneVariant {
        Stars(u8),
    }

    async fn end_in<T>(reply: Step) -> (T, String)
    where
        T: DeserializeOwned + JsonSchema + Send + 'static,
    {
        let model = ScriptedModel::new(Wire::Chat.strict(), [reply]);
        let agent = Agent::new(model, dispatcher()).returning::<T>().unwrap();
        let (value, run) = agent.ask(&session(), "Go.").await.into_parts();
        let json = run.answer().unwrap_or_else(|| panic!("{}", run.ending()));
        (value.unwrap(), json.to_owned())
    }

    let call = |arguments| [("a", GOOD.1, arguments)];
    let unknown = (Outcome::Unknown, r#"{"kind":"Unknown"}"#.to_owned());
    let wrapped = r#"{"answer":{"kind":"Unknown"}}"#;
    assert_eq!(end_in(calls(&call(wrapped))).await, unknown);
    assert_eq!(end_in(Step::text(wrapped)).await, unknown);
    assert_eq!(end_in(Step::text(&unknown.1)).await, unknown);

    let (Newtype(rating), _) = end_in(calls(&[GOOD])).await;
    assert_eq!(Some(&*rating), FOUR);
    let (OneVariant::Stars(stars), _) = end_in(Step::text(r#"{"Stars":4}"#)).await;
    assert_eq!(stars, 4);

    let nothing = end_in::<Option<Rating>>(calls(&call("{}"))).await;
    assert_eq!(nothing, (None, "null".to_owned()));

    let (reply, json) = end_in::<Reply>(calls(&call(r#"{"answer":"Yes."}"#))).await;
    assert_eq!(reply.answer.as_deref(), Some("Yes."));
    assert_eq!(json, r#"{"answer":"Yes."}"#);
    assert_eq!(end_in::<Reply>(calls(&call(""))).await.1, "{}");
}
