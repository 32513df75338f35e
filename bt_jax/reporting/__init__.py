"""The report on a study: its analyses, and the page that shows them."""
