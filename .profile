# Heroku reads this as a dyno starts. The apt buildpack unpacks git away from where git looks
# for its own helpers.
export GIT_EXEC_PATH="$HOME/.apt/usr/lib/git-core"
