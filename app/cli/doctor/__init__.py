"""`ally doctor`: checks a deployment, changes nothing, and gives the fix for each problem."""
