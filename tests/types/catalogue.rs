//! One or more types of each kind that serde can derive.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::num::NonZero;
use std::ops::{Bound, Range};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Unit;

/// An identifier.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Id(u16);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pair(u8, Point);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Wrapped<T>(T);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Forest(Vec<Forest>);

random! { dice;
    (Unit) => dice.pick(&[Unit]);
    (Id) => Id(dice.roll());
    (Pair) => Pair(dice.roll(), dice.roll());
    (Forest) => Forest(dice.roll());
    for[T: crate::random::Random] (Wrapped<T>) => Wrapped(dice.roll());
}

// Scalars, collections and structs.
random_types! {
    pub struct Integers {
        a: i8, b: i16, c: i32, d: i64, e: i128, f: isize,
        g: u8, h: u16, i: u32, j: u64, k: u128, l: usize,
        m: NonZero<u8>, n: NonZero<i32>, o: Option<NonZero<i64>>, p: NonZero<u64>,
    }
    pub struct Scalars { single: f32, double: f64, letter: char, text: String, flag: bool, wait: Duration }
    pub struct Point { x: i8, y: u32 }
    pub struct Empty {}
    pub struct Composites {
        unit: Unit, nothing: (), id: Id, pair: Pair, tuple: (Id, Option<Point>), array: [Point; 2],
        set: BTreeSet<i16>, empty: Empty, span: Range<u8>, edge: Bound<u8>, outcome: Result<Point, u8>,
    }
    pub struct Maps {
        by_name: HashMap<String, Point>,
        by_number: BTreeMap<i64, u8>,
        by_size: BTreeMap<u64, Option<u8>>,
        by_id: BTreeMap<Id, Side>,
        by_side: BTreeMap<Side, u8>,
        by_level: BTreeMap<Level, u8>,
        by_flag: BTreeMap<bool, u8>,
        by_letter: BTreeMap<char, u8>,
    }
    pub struct Free { any: Value, list: Vec<Value>, table: BTreeMap<String, Value> }
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    pub struct Renamed {
        first_name: u8,
        #[serde(rename = "a/b~c")] odd: Option<Point>,
        #[serde(default)] retry_count: u8,
        #[serde(default, skip_serializing_if = "Option::is_none")] last_seen: Option<u8>,
    }
    pub struct LikeKeywords {
        r#type: u8, properties: Point, default: Option<u8>, format: u8, required: Vec<u8>, r#enum: Side,
        #[serde(rename = "$ref")] reference: u8,
        #[serde(rename = "$schema")] schema: u8,
        #[serde(rename = "oneOf")] one_of: Vec<Point>,
    }
    #[derive(Default)]
    #[serde(default)]
    pub struct Settings { volume: u8, muted: Option<bool>, tags: Vec<u8> }
    #[serde(transparent)]
    pub struct Transparent { inner: Option<Point> }
    pub struct Page<T> { items: Vec<T>, first: Option<T> }
    pub struct Twice { from: Point, to: Point, points: Page<Point>, sides: Page<Side> }
}

// Enums.
random_types! {
    /// A side of a ship.
    #[derive(Eq, PartialOrd, Ord)]
    #[serde(rename_all = "snake_case")]
    pub enum Side {
        /// Left, facing the bow.
        Port,
        /// Right, facing
        /// the bow.
        Starboard,
    }
    #[derive(Eq, PartialOrd, Ord)]
    pub enum Level { Low, High }
    pub enum External {
        Bare,
        /// Has a doc.
        Documented,
        One(u8), Two(u8, Point), Named { size: u8, note: Option<String> }, Hollow {},
    }
    #[serde(tag = "by", rename_all = "snake_case")]
    pub enum Internal { Pickup, Courier { hours: u8, #[serde(default)] tip: u8 }, Post { days: u8 } }
    #[serde(tag = "t", content = "c")]
    pub enum Adjacent { Bare, One(u8), Two(u8, u8), Named { size: u8 }, Nested(Internal) }
    #[serde(untagged)]
    pub enum Untagged { Number(u8), Text(String), List(Vec<Point>), Both { x: i8, w: u8 }, Just { x: i8 }, Nothing }
    #[serde(untagged)]
    pub enum Numeric { Integer(i64), Float(f64), Pair(u8, f32) }
    #[serde(tag = "kind")]
    pub enum PartlyTagged { Known { size: u8 }, #[serde(untagged)] Other(Point) }
    #[serde(tag = "mode", deny_unknown_fields)]
    pub enum Strict { Off, On { watts: u8 } }
    #[serde(tag = "holds")]
    pub enum Holder {
        Struct(Point), Closed(Renamed), Unit(Unit), Newtype(Wrapped<Point>), Plain(Level), Described(Side),
        External(External), Internal(Internal), Adjacent(Adjacent), Strict(Strict), Flat(FlatEnum),
    }
    #[serde(tag = "holds")]
    pub enum MapHolder { Map(BTreeMap<String, u8>), Struct(Point) }
}

// Flattening.
random_types! {
    pub struct Window { offset: u8, limit: u8, label: Option<String>, #[serde(default)] step: u8 }
    pub struct Height { metres: u16, side: Side }
    pub struct Place { north: u8, east: u8, #[serde(flatten)] height: Option<Height> }
    pub struct FlatStructs { id: u8, #[serde(flatten)] a: Wrapped<Point>, #[serde(flatten)] b: Wrapped<Window>, #[serde(flatten)] c: () }
    pub struct FlatEnum { id: u8, #[serde(flatten)] how: Internal }
    pub struct FlatEnums { id: u8, #[serde(flatten)] a: Side, #[serde(flatten)] b: Internal, #[serde(flatten)] c: Adjacent }
    #[serde(untagged)]
    pub enum Target { Place(Point), Person { user: u8 } }
    pub struct FlatUntagged { id: u8, #[serde(flatten)] target: Target }
    pub struct FlatOptionalEnums { id: u8, #[serde(flatten)] a: Option<External>, #[serde(flatten)] b: Option<Internal> }
    pub struct FlatOptions {
        id: u8,
        #[serde(default, skip_serializing_if = "Vec::is_empty")] tags: Vec<u8>,
        #[serde(flatten)] window: Option<Window>,
        #[serde(flatten)] place: Option<Place>,
    }
    pub struct Trip { legs: u8, options: FlatOptions, #[serde(flatten)] how: Option<Internal> }
    pub struct FlatOptionsWithin { #[serde(flatten)] trip: Option<Trip> }
    pub struct FlatMap { id: u8, #[serde(flatten)] side: Side, #[serde(flatten)] rest: BTreeMap<String, u8> }
    pub struct FlatFree { id: u8, #[serde(flatten)] window: Option<Window>, #[serde(flatten)] rest: BTreeMap<String, Value> }
    #[serde(deny_unknown_fields)]
    pub struct FlatClosed { id: u8, #[serde(flatten)] point: Point }
    #[serde(tag = "in")]
    pub enum Buried { List { all: Vec<(u8, FlatOptions)> }, Direct(FlatOptions) }
    pub enum Colour { Red(u8), Green(u8), Blue(u8), Cyan(u8), Pink(u8), Grey(u8) }
    pub enum Animal { Cat(u8), Dog(u8), Owl(u8), Elk(u8), Eel(u8), Ant(u8) }
    /// Has thousands of combinations.
    pub struct FlatMany {
        id: u8,
        #[serde(flatten)] a: Colour, #[serde(flatten)] b: Option<Animal>, #[serde(flatten)] c: External,
        #[serde(flatten)] d: Internal, #[serde(flatten)] e: Adjacent,
    }
    pub struct FlatManyAndMap {
        #[serde(flatten)] a: Colour, #[serde(flatten)] b: Animal, #[serde(flatten)] c: External,
        #[serde(flatten)] d: Level, #[serde(flatten)] rest: BTreeMap<String, u8>,
    }
}

// Recursion.
random_types! {
    /// A tree.
    pub struct Tree { at: Point, children: Vec<Tree>, next: Option<Box<Tree>> }
    pub struct Team { size: u8, members: Vec<Member> }
    pub struct Member { age: u8, leads: Option<Box<Team>>, side: Option<Side> }
    pub enum Expression { Number(i32), Sum(Vec<Expression>), Maybe { inner: Option<Box<Expression>> } }
    #[serde(tag = "node")]
    pub enum Node { Folder(Folder), Tree(Tree), Delivery(Internal), Side(Side), Leaf { bytes: u8 } }
    #[serde(untagged)]
    pub enum Json { Null, Flag(bool), Count(u8), List(Vec<Json>), Table(BTreeMap<String, Json>) }
    pub struct Folder { mode: u8, entries: Vec<Node> }
    pub struct Chain { weight: u8, #[schemars(extend("minProperties" = 1))] next: Option<Box<Chain>> }
    pub struct FlatTree { #[serde(flatten)] how: Internal, #[serde(flatten)] window: Option<Window>, more: Vec<FlatTree> }
    #[serde(rename = "Größe/<T>")]
    pub struct OddName { size: u8, parts: Vec<OddName> }
    pub struct Namesakes { ours: Tree, theirs: other::Tree, point: other::Point }
}

mod other {
    random_types! {
        pub struct Tree { rings: u8, grafts: Vec<Tree> }
        pub struct Point { score: u8 }
    }
}
