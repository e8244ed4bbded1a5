"""Features, and the model file through which every model is scored and explained."""
