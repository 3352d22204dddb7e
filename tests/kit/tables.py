"""Many series in the database, without their images."""

import sqlalchemy as sa

from emphysema_node.jobs.tables import Delivery, Revision, Series


def fill(site, count, scores=None):
    """Every tenth is refused. Pairs share their time of arrival. With `scores`, the others have a revision."""
    series = [
        dict.fromkeys(("first_image_at", "last_image_at", "changed_at"), 1.7e9 + n // 2)
        | dict.fromkeys(("issuer", "study_time", "description"), "")
        | {"uid": f"1.2.{n}", "study_uid": f"1.3.{n}", "patient_id": f"P{n}", "patient_name": f"Name{n}"}
        | {
            "accession_number": f"ACC{n:06}",
            "search": f"name{n} | p{n} | acc{n:06}",
            "study_date": f"20{n % 26:02}0101",
        }
        | {"state": "delivered" if n % 10 else "refused"}
        for n in range(count)
    ]
    revisions = [
        dict.fromkeys(("created_at", "written_at"), 1.7e9 + n)
        | dict.fromkeys(("low_mm", "high_mm", "seconds", "number"), 1)
        | {
            "id": n,
            "series_uid": f"1.2.{n}",
            "fingerprint": str(n),
            "span_digest": "",
            "scores": scores,
            "has_files": False,
        }
        for n in range(count)
        if scores and n % 10
    ]
    deliveries = [{"revision_id": revision["id"], "destination": "PACS"} for revision in revisions]
    with site.database.writing() as session:
        for table, rows in ((Series, series), (Revision, revisions), (Delivery, deliveries)):
            if rows:
                session.execute(sa.insert(table), rows)
