//! A migration that destroys data on the way up.

mod forms;
mod rollback;
mod sql;

use bstr::ByteSlice;

use self::forms::{IN_MIGRATION, POSSIBLE};
use super::{Check, Form, Hit, file_kind::Language, source::Source};
use crate::{record::Category, redact::Pattern};

pub const CHECK: Check = Check {
    category: Category::DestructiveMigration,
    suspects,
    find,
};

/// Alembic, Django, Rails, Sequel, Knex, Sequelize, TypeORM, GORM, SeaORM, Entity Framework and Liquibase.
static ORM_CALL: Pattern = Pattern::new(
    &[],
    r#"(?x) (?: \.\s* | <  | -\  | (?m:^)[\ \t]* )
    (?<call> (?<table> [dD]rop_?(?:join_)?[tT]able(?:IfExists)? | DeleteModel | dropCollection )
      | [dD]rop_?[cC]olumns? | remove_?[cC]olumns? | remove_(?:reference|belongs_to|timestamps) | RemoveField | t\.remove )
    (?: \( | \ +[:"'\w] | (?m::?\ *$) )"#,
);

fn suspects(hunk: &Source) -> bool {
    let kind = hunk.kind;
    let is_read = (kind.is_migration || kind.language == Language::Sql)
        && !(kind.is_rollback || kind.is_test || kind.is_sample || kind.is_third_party);
    is_read && {
        let lower = hunk.text.to_ascii_lowercase();
        ["drop", "remove", "delete", "truncate"]
            .iter()
            .any(|verb| lower.contains(verb))
    }
}

fn find(source: &Source) -> Vec<Hit> {
    // A hunk alone may be part of a rollback whose start is out of sight.
    let is_sure =
        source.kind.is_migration && source.rows.first().is_some_and(|row| row.number == 1);
    let form = if is_sure { &IN_MIGRATION } else { &POSSIBLE };
    let mut hits = sql::find(source, form);
    if source.kind.language != Language::Sql {
        hits.extend(orm_calls(
            source,
            if source.kind.is_numbered {
                form
            } else {
                &POSSIBLE
            },
        ));
    }
    let rollbacks = rollback::spans(source);
    hits.retain(|hit| {
        let next =
            rollbacks.get(rollbacks.partition_point(|rollback| rollback.end <= hit.span.start));
        !next.is_some_and(|rollback| rollback.contains(&hit.span.start))
    });
    hits
}

fn orm_calls(source: &Source, form: &'static Form) -> Vec<Hit> {
    let calls = source
        .first_on_each_row(ORM_CALL.captures(source.code()))
        .filter_map(|found| {
            let start = found.name("call")?.start();
            let subject = if found.name("table").is_some() {
                "drops a table"
            } else {
                "drops a column"
            };
            Some(Hit::new(form, start..end_of_call(source, start)).about(subject))
        });
    calls.collect()
}

/// Arguments on the following lines say what is dropped.
fn end_of_call(source: &Source, start: usize) -> usize {
    let row = source.row_at(start);
    let is_open = source.row_code(row).trim_ascii_end().ends_with(b"(");
    let last = (row..row + 6)
        .take_while(|_| is_open)
        .find(|row| source.row_code(*row).trim_start().starts_with(b")"));
    source.rows[last.unwrap_or(row)].span.end
}

#[cfg(test)]
mod tests {
    use crate::{
        change::Change,
        checks::testing::{self, CERTAIN, POSSIBLE, QUIET, expect},
    };

    #[test]
    fn losing_data_on_the_way_up_is_certain() {
        expect(
            CERTAIN,
            &[
                (
                    "migrations/1.sql",
                    "DROP TABLE IF EXISTS \"shop\".\"orders\" CASCADE;",
                ),
                (
                    "db/002_tidy.sql",
                    "alter table orders\n  add note text,\n  drop column total;",
                ),
                ("sql/V2__tidy.sql", "ALTER TABLE `orders` DROP `total`;"),
                (
                    "migrations/1.sql",
                    "-- +goose Down\nDROP TABLE a;\n-- +goose Up\nTRUNCATE orders;",
                ),
                ("migrations/1.sql", "DELETE FROM orders\n;"),
                ("migrations/1.sql", "DELETE FROM orders\nGO\nSELECT 1"),
                (
                    "migrations/1.sql",
                    "IF OBJECT_ID('a') IS NOT NULL DROP TABLE a",
                ),
                (
                    "migrations/1.sql",
                    "ALTER TABLE profiles ADD email text;\nALTER TABLE users DROP COLUMN email;",
                ),
                (
                    "db/migrate/20240101_drop_ab_tests.rb",
                    "drop_table :ab_tests",
                ),
                (
                    "migrations/7_remove_product_bundle.sql",
                    "DROP TABLE bundles;",
                ),
                (
                    "alembic/1.py",
                    "def downgrade():\n    op.drop_table('a')\ndef upgrade():\n    op.drop_column('a', 'b')",
                ),
                (
                    "migrations/1.py",
                    "operations = [\n    migrations.RemoveField(\n        name='total',\n    ),\n]",
                ),
                (
                    "migrations/1.py",
                    "op.execute('''\n    DROP TABLE orders\n''')",
                ),
                (
                    "db/migrate/1_a.rb",
                    "def change\n  remove_column :orders, :total\nend",
                ),
                (
                    "db/migrate/1_a.rb",
                    "def up\n  execute <<~SQL\n    DELETE FROM orders\n  SQL\nend",
                ),
                (
                    "migrations/1.js",
                    "exports.up = (knex) =>\n  knex.schema\n    .dropTable('orders')",
                ),
                (
                    "migrations/1.ts",
                    "await runner.query(`ALTER TABLE \"orders\" DROP COLUMN \"total\"`)",
                ),
                (
                    "migrations/1.go",
                    "func upTidy() {\n\tdb.Migrator().DropColumn(&Order{}, \"total\")\n}",
                ),
                (
                    "migration/m1.rs",
                    "async fn up() {\n    manager.drop_table(orders).await\n}",
                ),
                (
                    "migration/V2__Tidy.java",
                    "statement.execute(\"TRUNCATE TABLE orders\");",
                ),
                (
                    "changelog/1.xml",
                    "<dropColumn tableName=\"orders\" columnName=\"total\"/>",
                ),
            ],
        );
        expect(
            POSSIBLE,
            &[
                ("tidy.sql", "DROP TABLE orders;"),
                ("migrations/1.sql", "DROP TABLE a;\nCREATE TABLE a (b int);"),
            ],
        );
    }

    #[test]
    fn rollbacks_and_harmless_statements_are_quiet() {
        expect(
            QUIET,
            &[
                ("migrations/1.down.sql", "DROP TABLE orders;"),
                (
                    "migrations/1.sql",
                    "ALTER TABLE a ADD b int\nGO\nDROP SEQUENCE c",
                ),
                ("migrations/1_a.test.sql", "DROP TABLE orders;"),
                ("migrations/1/down.sql", "DROP TABLE orders;"),
                ("sql/U2__tidy.sql", "DROP TABLE orders;"),
                (
                    "migrations/1.sql",
                    "-- migrate:up\nSELECT 1;\n-- migrate:down\nDROP TABLE orders;",
                ),
                (
                    "migrations/1.sql",
                    "-- DROP TABLE orders;\nINSERT INTO log VALUES ('DROP TABLE orders;');",
                ),
                (
                    "migrations/1.sql",
                    "ALTER TABLE a DROP CONSTRAINT b, ALTER c DROP NOT NULL;\nDROP INDEX d;",
                ),
                (
                    "migrations/1.sql",
                    "DELETE FROM orders\nWHERE total = 0;\nGRANT TRUNCATE ON a TO b;",
                ),
                (
                    "migrations/1.sql",
                    "CREATE TEMP TABLE scratch (a int);\nDROP TABLE scratch;",
                ),
                (
                    "migrations/1.sql",
                    "INSERT INTO b SELECT * FROM a;\nDROP TABLE a;\nALTER TABLE b RENAME TO a;",
                ),
                (
                    "schema.sql",
                    "DROP TABLE IF EXISTS a;\nCREATE TABLE a (b int);",
                ),
                (
                    "migrations/1.py",
                    "def downgrade():\n    op.execute('''\nDROP TABLE a\n''')\n    op.drop_table('b')",
                ),
                (
                    "migrations/1.py",
                    "RunSQL('ALTER TABLE a ADD COLUMN b int', 'ALTER TABLE a DROP COLUMN b')",
                ),
                (
                    "migrations/1.py",
                    "'''Drop table orders'''\nlog('drop table orders failed')",
                ),
                (
                    "migrations/1.py",
                    "run('DELETE FROM orders '\n    'WHERE total = 0')",
                ),
                (
                    "db/migrate/1_a.rb",
                    "reversible do |dir|\n  dir.down { drop_table :orders }\nend",
                ),
                (
                    "migrations/1.js",
                    "module.exports = {\n  async down(q) {\n    await q.dropTable('a')\n  },\n}",
                ),
                (
                    "migration/m1.rs",
                    "async fn down(\n    &self,\n) {\n    manager.drop_table(orders).await\n}",
                ),
                (
                    "changelog/1.xml",
                    "<rollback>\n  <dropTable tableName=\"orders\"/>\n</rollback>",
                ),
                ("tests/migrations/1.sql", "DROP TABLE orders;"),
                ("report.py", "frame.drop_column('total')"),
            ],
        );
    }

    #[test]
    fn a_rollback_that_starts_above_the_hunk_is_seen_or_doubted() {
        let text = |line| format!("-- +goose Down\n{}{line}", "SELECT 1;\n".repeat(9));
        let mut change = Change::of(
            &[("migrations/1.sql", &text(""))],
            &[("migrations/1.sql", &text("DROP TABLE a;\n"))],
        );
        assert_eq!(testing::check(&change), []);
        change.head = None;
        assert_eq!(
            Some(testing::check(&change)[0].finding.verification),
            POSSIBLE
        );
    }
}
