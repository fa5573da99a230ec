//! Tests of the check, by framework and by kind of statement.

use crate::{
    change::Change,
    checks::testing::{self, CERTAIN, POSSIBLE, QUIET, expect, verifications},
};

#[test]
fn losing_data_in_a_forward_migration_is_certain() {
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
fn a_rollback_above_the_hunk_is_quiet_with_the_file_and_possible_without() {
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

/// For each framework: a migration with `UP` and `DOWN` in it, and its ways to drop a table and a column.
const FRAMEWORKS: &[(&str, &str, &[&str])] = &[
    (
        "db/migrate/20240101_tidy.rb",
        "class Tidy < ActiveRecord::Migration[7.1]\n  def up\n    UP\n  end\n\n  def down\n    DOWN\n  end\nend",
        &[
            "drop_table :orders",
            "drop_table(:orders, if_exists: true)",
            "remove_column :orders, :total",
            "safety_assured { remove_column :orders, :total }",
            "remove_reference :orders, :user",
            "change_table(:orders) { |t| t.remove :total }",
        ],
    ),
    (
        "shop/migrations/0002_tidy.py",
        "class Migration(migrations.Migration):\n    operations = [\n        UP,\n        migrations.SeparateDatabaseAndState(\n            state_operations=[DOWN],\n        ),\n    ]",
        &[
            "migrations.DeleteModel(name='Order')",
            "migrations.RemoveField(model_name='order', name='total')",
        ],
    ),
    (
        "shop/migrations/0002_tidy.py",
        "operations = [\n    migrations.RunSQL(\n        'UP',\n        'DOWN',\n    ),\n]",
        &["DROP TABLE orders", "DELETE FROM orders"],
    ),
    (
        "database/migrations/2024_01_01_000000_tidy.php",
        "<?php\n\nreturn new class extends Migration\n{\n    /**\n     * Don't keep it.\n     */\n    public function up(): void\n    {\n        UP;\n    }\n\n    public function down(): void\n    {\n        DOWN;\n    }\n};",
        &[
            "Schema::drop('orders')",
            "Schema::dropIfExists('orders')",
            "Schema::connection('shop')->drop('orders')",
            "Schema::dropColumns('orders', ['total'])",
            "Schema::table('orders', fn ($table) => $table->dropColumn('total'))",
            "$table->dropSoftDeletes()",
            "$table->dropConstrainedForeignId('user_id')",
            "DB::statement('DROP TABLE orders')",
        ],
    ),
    (
        "migrations/Version20240101.php",
        "<?php\nfinal class Version20240101 extends AbstractMigration\n{\n    public function getDescription(): string\n    {\n        return 'Drop table orders';\n    }\n    public function up(Schema $schema): void\n    {\n        UP;\n    }\n    public function down(Schema $schema): void\n    {\n        DOWN;\n    }\n}",
        &[
            "$this->addSql('DROP TABLE orders')",
            "$this->addSql('ALTER TABLE orders DROP total')",
            "$this->addSql(<<<'SQL'\n            DROP TABLE orders\n        SQL)",
            "$schema->dropTable('orders')",
            "$schema->getTable('orders')->dropColumn('total')",
        ],
    ),
    (
        "prisma/migrations/20240101_tidy/migration.sql",
        "/*\n  Warnings:\n  - You can't undo this: DOWN\n*/\n-- DropTable\nUP",
        &[
            "DROP TABLE \"Order\";",
            "DROP TABLE `Order`;",
            "DROP TABLE [dbo].[Order];",
            "ALTER TABLE \"Order\" DROP COLUMN \"total\";",
        ],
    ),
    (
        "alembic/versions/1a2b_tidy.py",
        "def upgrade():\n    UP\n\n\ndef downgrade():\n    DOWN",
        &[
            "op.drop_table('orders')",
            "op.drop_column('orders', 'total')",
            "with op.batch_alter_table('orders') as batch:\n        batch.drop_column('total')",
        ],
    ),
    (
        "migrations/20240101_tidy.js",
        "exports.up = async (knex) => {\n  await UP\n}\n\nexports.down = async (knex) => {\n  await DOWN\n}",
        &[
            "knex.schema.dropTable('orders')",
            "knex.schema.dropTableIfExists('orders')",
            "knex.schema.alterTable('orders', (t) => t.dropColumn('total'))",
        ],
    ),
    (
        "migrations/20240101-tidy.js",
        "module.exports = {\n  up: async (queryInterface) => {\n    await UP\n  },\n  down: async (queryInterface) => {\n    await DOWN\n  },\n}",
        &[
            "queryInterface.dropTable('Orders')",
            "queryInterface.removeColumn('Orders', 'total')",
        ],
    ),
    (
        "src/migration/1700000000-Tidy.ts",
        "export class Tidy implements MigrationInterface {\n  public async up(runner: QueryRunner): Promise<void> {\n    await UP\n  }\n  public async down(runner: QueryRunner): Promise<void> {\n    await runner.query(`CREATE TABLE \"orders\" (id int)`)\n    await DOWN\n  }\n}",
        &[
            "runner.query(`DROP TABLE \"orders\"`)",
            "runner.dropTable('orders')",
            "runner.dropColumn('orders', 'total')",
        ],
    ),
    (
        "priv/repo/migrations/20240101_tidy.exs",
        "defmodule Tidy do\n  def up do\n    UP\n  end\n\n  def down do\n    DOWN\n  end\nend",
        &[
            "drop table(:orders)",
            "drop_if_exists(table(\"orders\"))",
            "alter table(:orders) do\n      remove :total\n    end",
            "execute \"\"\"\n    DROP TABLE orders\n    \"\"\"",
        ],
    ),
    (
        "priv/repo/migrations/20240101_tidy.exs",
        "def change do\n  execute \"UP\",\n          \"DOWN\"\nend",
        &["DROP TABLE orders"],
    ),
    (
        "Migrations/20240101_Tidy.cs",
        "class Tidy : Migration\n{\n    protected override void Up(MigrationBuilder builder)\n    {\n        UP;\n    }\n    protected override void Down(MigrationBuilder builder)\n    {\n        DOWN;\n    }\n}",
        &[
            "builder.DropTable(\n            name: \"Orders\")",
            "builder.DropColumn(name: \"Total\", table: \"Orders\")",
            "Delete.Table(\"Orders\")",
        ],
    ),
    (
        "db/db.changelog-master.xml",
        "<changeSet id=\"1\">\n  UP\n  <rollback>\n    DOWN\n  </rollback>\n</changeSet>",
        &[
            "<dropTable tableName=\"orders\"/>",
            "<dropColumn columnName=\"total\" tableName=\"orders\"/>",
            "<sql>DROP TABLE orders</sql>",
        ],
    ),
    (
        "db/changelog/tidy.yaml",
        "- changeSet:\n    changes:\n    - UP\n    rollback:\n    - DOWN",
        &[
            "dropTable:\n        tableName: orders",
            "sql:\n        sql: DROP TABLE orders",
        ],
    ),
    (
        "db/changelog/tidy.sql",
        "--changeset a:1\n--rollback DOWN\n--changeset a:2\nUP",
        &["DROP TABLE orders;"],
    ),
    (
        "db/V1.2__tidy.sql",
        "UP\n-- DOWN",
        &[
            "DROP TABLE orders;",
            "ALTER TABLE orders DROP COLUMN total;",
        ],
    ),
    (
        "db/00002_tidy.sql",
        "-- +goose Up\nUP\n-- +goose Down\nCREATE TABLE orders (id int);\nDOWN",
        &["DROP TABLE orders;", "ALTER TABLE orders DROP total;"],
    ),
    (
        "migrations/00002_tidy.go",
        "func init() {\n\tgoose.AddMigrationContext(tidy, restore)\n}\nfunc tidy(tx *sql.Tx) {\n\tUP\n}\nfunc restore(tx *sql.Tx) {\n\tDOWN\n}",
        &["tx.Exec(`DROP TABLE orders`)"],
    ),
];

#[test]
fn each_framework_is_certain_in_the_migration_and_quiet_in_its_rollback() {
    for (path, template, drops) in FRAMEWORKS {
        for drop in *drops {
            let up = template.replace("DOWN", "nothing").replace("UP", drop);
            let down = template.replace("UP", "nothing").replace("DOWN", drop);
            expect(CERTAIN, &[(path, &up)]);
            expect(QUIET, &[(path, &down)]);
        }
    }
}

const ROUTINES: [&str; 7] = [
    "CREATE FUNCTION tidy() RETURNS void AS $$\nBEGIN\n  DELETE FROM orders;\n  TRUNCATE items;\nEND;\n$$ LANGUAGE plpgsql;",
    "CREATE OR REPLACE FUNCTION tidy() RETURNS void LANGUAGE sql AS $body$\n  SELECT 1;\n  TRUNCATE orders;\n$body$;",
    "CREATE PROCEDURE tidy() LANGUAGE sql\nBEGIN ATOMIC\n  DELETE FROM orders;\nEND;",
    "DELIMITER $$\nCREATE DEFINER=`a`@`%` PROCEDURE tidy()\nBEGIN\n  IF a THEN SELECT CASE WHEN b THEN 1 END; END IF;\n  TRUNCATE orders;\nEND$$\nDELIMITER ;",
    "CREATE TRIGGER tidy AFTER INSERT ON a BEGIN\n  DELETE FROM orders;\nEND;",
    "CREATE OR ALTER PROCEDURE tidy AS\nSELECT 1;\nDELETE FROM orders;\nGO",
    "CREATE TRIGGER tidy BEFORE\nTRUNCATE ON\norders EXECUTE FUNCTION refuse();",
];

#[test]
fn the_body_of_a_routine_is_quiet_and_what_follows_it_is_not() {
    for routine in ROUTINES {
        let embedded = format!("def up\n  execute <<~SQL\n{routine}\n  SQL\nend");
        expect(
            QUIET,
            &[
                ("migrations/1.sql", routine),
                ("db/migrate/1_a.rb", &embedded),
            ],
        );
        expect(
            CERTAIN,
            &[("migrations/1.sql", &format!("{routine}\nDROP TABLE carts;"))],
        );
    }
    expect(
        POSSIBLE,
        &[(
            "migrations/1.sql",
            &format!("{}\nCALL tidy();", ROUTINES[2]),
        )],
    );
    expect(
        CERTAIN,
        &[(
            "migrations/1.sql",
            "DO $$\nBEGIN\n  DROP TABLE orders;\nEND $$;",
        )],
    );
}

#[test]
fn a_step_that_loses_no_rows_is_quiet() {
    expect(
        QUIET,
        &[
            (
                "migrations/1.sql",
                "alter publication live\n  drop table orders, items;",
            ),
            (
                "migrations/1.sql",
                "ALTER EXTENSION shop\nDROP TABLE orders;",
            ),
            (
                "migrations/1.sql",
                "REVOKE DELETE,\nTRUNCATE ON\norders FROM app;",
            ),
            (
                "migrations/1.sql",
                "ALTER TABLE a DROP PROJECTION b, DROP PRIMARY KEY;",
            ),
            (
                "migrations/1.sql",
                "DROP TABLE totals;\nCREATE MATERIALIZED VIEW totals TO b AS SELECT 1;",
            ),
            (
                "migrations/1.sql",
                "CREATE TABLE public.a (b int, c int);\nALTER TABLE a DROP COLUMN c;",
            ),
            (
                "migrations/1.sql",
                "ALTER TABLE a RENAME TO b;\nCREATE TABLE a (c int);\nDROP TABLE b;",
            ),
            (
                "migrations/1.js",
                "run('DELETE FROM orders' + condition)\nconsole.log('truncate orders')",
            ),
            (
                "migrations/1.php",
                "$this->addSql('DELETE FROM orders' . ' WHERE total = 0');",
            ),
            (
                "db/migrate/1_a.rb",
                "execute \"DELETE FROM orders\n  WHERE total = 0\"",
            ),
            (
                "db/migrate/1_a.rb",
                "add_column :orders, :draft, :text\nremove_column :orders, :draft",
            ),
            (
                "db/migrate/1_a.rb",
                "def up\nend\ndef down\n  clear\nend\ndef clear\n  drop_table :a\nend",
            ),
            (
                "migrations/1.py",
                "UNDO = 'DROP TABLE a'\noperations = [RunSQL(MAKE, reverse_sql=UNDO)]",
            ),
            (
                "migrations/1.py",
                "CreateModel(name='Order')\nRemoveField(model_name='order', name='a')",
            ),
            (
                "migrations/1.php",
                "Schema::drop('a');\nSchema::rename('b', 'a');",
            ),
            (
                "migrations/1.php",
                "$table->dropForeign(['a']);\n$table->dropIndex('b');",
            ),
            (
                "migrations/1.exs",
                "drop index(:orders, [:total])\ndrop constraint(:orders, :a)",
            ),
        ],
    );
}

#[test]
fn a_step_that_may_lose_no_rows_is_only_possible() {
    expect(
        POSSIBLE,
        &[
            (
                "migrations/1.sql",
                "ALTER TABLE a DROP b;\nALTER TABLE a ADD b int;\nUPDATE a SET b = c;",
            ),
            (
                "migrations/1.js",
                "schema.alterTable('a', (t) => {\n  t.dropColumn('b')\n})\nknex('a').update({ b })",
            ),
            ("db/old_migrations/1_a.rb", "drop_table :orders"),
            ("src/migrator/postgres.go", "db.Exec(`DROP TABLE locks`)"),
            ("migrations/1.py", "run(f'DROP TABLE {name}')"),
            ("migrations/1.php", "$this->addSql('DROP TABLE ' . $name);"),
            ("migrations/1.sql", "DROP TABLE IF EXISTS tmp_orders;"),
            (
                "migrations/1.sql",
                "ALTER TABLE a DROP COLUMN b;\nALTER TABLE a RENAME COLUMN c TO b;",
            ),
            (
                "migrations/1.py",
                "replaces = [('shop', '0001')]\nDeleteModel(name='Order')",
            ),
            (
                "migrations/1.php",
                "Schema::dropIfExists('a');\nSchema::create('a', $columns);",
            ),
        ],
    );
}

#[test]
fn a_nearby_harmless_step_does_not_hide_a_drop() {
    expect(
        CERTAIN,
        &[
            (
                "migrations/1.sql",
                "CREATE TABLE a (b int);\nDROP TABLE a, orders;",
            ),
            (
                "migrations/1.sql",
                "ALTER TABLE orders RENAME TO gone;\nDROP TABLE gone;",
            ),
            (
                "migrations/1.sql",
                "ALTER TABLE a DROP COLUMN b,\nADD COLUMN b int;",
            ),
            (
                "db/migrate/1_a.rb",
                "add_column :users, :total, :text\nremove_column :orders, :total",
            ),
            (
                "db/migrate/1_a.rb",
                "def up\n  clear\nend\ndef clear\n  drop_table :a\nend",
            ),
            (
                "db/migrate/1_drop_thumbs_down.rb",
                "drop_table :thumbs_down",
            ),
        ],
    );
}

#[test]
fn a_quoted_non_ascii_table_name_in_python_is_reported() {
    expect(
        CERTAIN,
        &[("migrations/1.py", "op.execute('DROP TABLE \"café\"')")],
    );
}

#[test]
fn regrouping_the_tables_of_a_drop_is_quiet() {
    let before = [("migrations/1.sql", "DROP TABLE a, b;\n")];
    let after = [("migrations/1.sql", "DROP TABLE b;\nDROP TABLE a;\n")];
    assert_eq!(verifications(&before, &after), []);
}

#[test]
fn dropping_what_an_earlier_migration_of_the_change_creates_is_not_certain() {
    let create = "AddField(model_name='order', name='total')";
    let drop = (
        "shop/migrations/2.py",
        "RemoveField(model_name='order', name='total')",
    );
    let seen = |path| verifications(&[], &[(path, create), drop]).pop();
    assert_eq!(seen("shop/migrations/1.py"), POSSIBLE);
    assert_eq!(seen("shop/migrations/3.py"), CERTAIN);
    assert_eq!(seen("bank/migrations/1.py"), CERTAIN);
}

#[test]
fn deleting_a_django_model_that_has_no_table_is_quiet() {
    let seen = |options| {
        let create = format!("CreateModel(\n    name='Order',\n    options={{{options}}},\n)");
        let delete = ("migrations/2.py", "DeleteModel(name='Order')");
        verifications(&[("migrations/1.py", &create)], &[delete]).pop()
    };
    assert_eq!(seen("'proxy': True"), QUIET);
    assert_eq!(seen("'managed': False"), QUIET);
    assert_eq!(seen(""), CERTAIN);
}

#[test]
fn a_dropped_column_stays_certain_if_an_update_sets_something_else() {
    expect(
        CERTAIN,
        &[
            (
                "migrations/1.sql",
                "UPDATE a SET c = b;\nALTER TABLE a DROP b;\nUPDATE a SET e = 1;",
            ),
            (
                "migrations/1.sql",
                "ALTER TABLE a DROP b;\nUPDATE d SET b = 1;",
            ),
        ],
    );
}

#[test]
fn a_changelog_that_drops_what_it_created_in_an_earlier_change_is_certain() {
    for (path, create, drop) in [
        (
            "db/migrations.go",
            "run(`CREATE TABLE a (b int)`)\n",
            "run(`ALTER TABLE a DROP COLUMN b`)\n",
        ),
        (
            "db/changelog.xml",
            "<createTable tableName=\"a\"/>\n",
            "<dropTable tableName=\"a\"/>\n",
        ),
    ] {
        let both = format!("{create}{drop}");
        assert_eq!(
            verifications(&[(path, create)], &[(path, &both)]).pop(),
            CERTAIN
        );
        expect(QUIET, &[(path, &both)]);
        assert_eq!(
            verifications(&[(path, &both)], &[(path, &format!(" {drop}"))]),
            []
        );
    }
}
