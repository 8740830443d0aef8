"""What a notebook shows and saves. Names from users' files stay text in every format."""
