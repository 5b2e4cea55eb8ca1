"""The pages by which an operator watches and steers Ally."""
