"""How often each operator is picked, from its measured jumps and its cost."""
