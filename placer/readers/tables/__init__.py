"""Files that hold rows: CSV, workbooks, lists, and maps with one feature for each row."""
