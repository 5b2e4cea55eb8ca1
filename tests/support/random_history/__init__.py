"""Random histories of a repository, and an independent judge of what Ally shows for them.

    steps.py     what people do, chosen by a seed
    releases.py  the same, where work goes through `develop`
    model.py     a model that reports each planted defect once
    oracle.py    when a check may pass, and when a model may be called
    lines.py     what merging would change, from plain git
    comments.py  what people and Ally wrote on a pull request

Every line of code is unique, so its text identifies it through renames, rebases and merges. A line
such as `unsafe_17(input)` is a planted defect. Every pull request has its own title, by which a
model call is traced to it. Nothing here imports from app, reviewers or templates.
"""
