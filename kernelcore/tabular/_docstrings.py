"""The descriptions that both table models share."""

TABULAR_DESCRIPTIONS = {
    "table": """
        The table comes from pandas, polars or pyarrow, or is a 2-D array. Its columns may hold
        numbers, booleans, text, categories, dates and durations, with gaps anywhere. Text in ISO
        date format is a date. Other text is a category, whose levels count as one if they occur
        fewer than three times. At prediction, named columns may come in any order and beside
        others. An unseen level counts as a rare one, a new gap as the median, and a number beyond
        the training range as the end of that range.

        Up to 50,000 distinct rows, the model is exact under its kernel. A larger table is divided
        into overlapping cells, so that time and memory grow in proportion to its rows. A table may
        have up to 10,000 columns.
    """,
    "categorical": """
        The names or positions of columns that are categories whatever their type, such as numeric
        codes.
    """,
    "effort": """
        The work that goes into learning the kernel, in (0, 100]. Its time grows about in
        proportion. 0.25 gives a quick first model. More than 1 seldom helps on up to 10,000 rows.
    """,
    "random_state": "The source of the batches, and of the rows that calibrate the model.",
    "verbose": "Whether to show progress bars on standard error.",
    "kernel_": "The learned kernel, which other learners take as their `kernel`.",
    "column_kinds_": """
        How each column was read, by its name or else its position: as "number", "boolean",
        "category", "date", "duration" or "empty".
    """,
    "ignored_columns_": "The columns that carry nothing: empty or constant ones, and identifiers.",
    "feature_importances_": """
        The mean squared change of the prediction when a column takes its value from another row,
        scaled to add up to 1. This is the total Sobol index, so it includes interactions. It is
        estimated from 800 pairs of training rows when it is first read.
    """,
    "is_exact_": "Whether the model is the exact one on all rows, and not made of cells.",
    "n_features_in_": "The number of columns.",
    "feature_names_in_": "Their names, if these are all strings.",
}
