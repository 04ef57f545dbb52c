//! A connection's prepared statements. rusqlite has a cache of its own, but it needs a feature in
//! the newer versions that we allow, and the older ones refuse a feature of that name.

use std::collections::hash_map::{Entry, HashMap};

use rusqlite::{Connection, Statement};

pub(super) struct Statements<'a> {
    connection: &'a Connection,
    prepared: HashMap<&'static str, Statement<'a>>,
}

impl<'a> Statements<'a> {
    pub(super) fn new(connection: &'a Connection) -> Self {
        Self {
            connection,
            prepared: HashMap::new(),
        }
    }

    pub(super) fn prepare(&mut self, sql: &'static str) -> rusqlite::Result<&mut Statement<'a>> {
        Ok(match self.prepared.entry(sql) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(self.connection.prepare(sql)?),
        })
    }

    /// Runs a statement that has no parameters.
    pub(super) fn run(&mut self, sql: &'static str) -> rusqlite::Result<()> {
        self.prepare(sql)?.execute([])?;
        Ok(())
    }

    pub(super) fn is_in_transaction(&self) -> bool {
        !self.connection.is_autocommit()
    }
}
