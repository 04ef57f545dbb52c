//! Small changes to a JSON value, of the kinds that a model makes by mistake.

use serde_json::{Value, json};

use crate::random::Dice;

/// Every value in a tree, the root included, with its JSON Pointer.
pub fn nodes(root: &Value) -> Vec<(String, &Value)> {
    let mut nodes = vec![(String::new(), root)];
    let mut next = 0;
    while let Some((path, node)) = nodes.get(next).cloned() {
        for (index, item) in node.as_array().into_iter().flatten().enumerate() {
            nodes.push((format!("{path}/{index}"), item));
        }
        for (key, member) in node.as_object().into_iter().flatten() {
            nodes.push((
                format!("{path}/{}", key.replace('~', "~0").replace('/', "~1")),
                member,
            ));
        }
        next += 1;
    }
    nodes
}

/// A copy of `root` with the value at `path` changed.
pub fn changed(root: &Value, path: &str, change: impl FnOnce(&mut Value)) -> Value {
    let mut copy = root.clone();
    change(copy.pointer_mut(path).unwrap());
    copy
}

/// One mistake in `value`. Keys may be borrowed from `donor`, another value of the same type.
///
/// It adds no null and no whole float, since the dispatcher reads those more kindly than a validator.
pub fn mutate(value: &Value, donor: &Value, dice: &mut Dice) -> Value {
    let junk = json!([
        -1, 0, 256, -129, 65536, 4294967296_u64, u64::MAX, i64::MIN, 0.5, 1e39, -1e39,
        "", "1", "port", "two letters", true, [], [1, 1], {}, {"x": 1},
    ]);
    let junk = dice.pick(junk.as_array().unwrap());
    let mut places = nodes(value);
    let objects_only = dice.rng.bool() && places.iter().any(|(_, node)| node.is_object());
    places.retain(|(_, node)| node.is_object() || !objects_only);
    let (path, _) = dice.pick(&places);
    changed(value, &path, |node| match (node, dice.rng.u8(..5)) {
        (Value::Object(object), 0) => drop(object.insert("undeclared".into(), junk)),
        (Value::Object(object), 1) if !object.is_empty() => {
            let key = dice.pick(&object.keys().cloned().collect::<Vec<_>>());
            object.remove(&key);
        }
        (Value::Object(object), 2 | 3) => {
            let theirs = donor
                .pointer(&path)
                .unwrap_or(donor)
                .as_object()
                .into_iter()
                .flatten();
            let theirs = theirs.filter(|(_, member)| !member.is_null() && dice.rng.bool());
            object.extend(theirs.map(|(key, member)| (key.clone(), member.clone())));
        }
        (Value::Array(items), 0) => drop(items.pop()),
        (Value::Array(items), 1) => items.extend(items.first().cloned()),
        (node, _) => *node = junk,
    })
}
