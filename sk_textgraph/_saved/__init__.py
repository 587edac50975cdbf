"""The file format: its field names, its migrations, packed integers and tokeniser 1."""
