"""The frozen input types. `loading` is the way in, through `drafting`, `tables`, `geography` and `checks`."""
