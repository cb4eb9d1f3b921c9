"""Counts a job's crashes and failed attempts, and what a large load has stored so far."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for name in ("crashes", "failed_attempts"):
        op.add_column("jobs", sa.Column(name, sa.Integer(), nullable=False, server_default="0"))
    op.add_column("jobs", sa.Column("tally", sa.JSON(none_as_null=True)))
