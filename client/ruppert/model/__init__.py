"""What a study's parts hand to each other, as typed values. JSON is written only at the edge."""
