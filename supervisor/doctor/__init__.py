"""What `holdfast doctor` examines: a module for each subject. None of them changes anything."""
