"""The findings for people and their programs: scores.json, the table, pictures and the PDF."""
