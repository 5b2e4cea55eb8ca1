# Ally's settings for this repository. Every one is optional, and is shown with its default.
# To change one, remove the "# " before it. Put double quotes around globs: "*.lock".
# Comment "/ally config" on a pull request to see what is in force.

{{ body }}
